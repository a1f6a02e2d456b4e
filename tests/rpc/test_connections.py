import contextlib
import os
import queue
import random
import socket
import stat
import threading

import pytest

from emberline import rpc
from emberline.events.values import BlockRead, TaskMetrics
from emberline.executor.messages import Result
from emberline.rpc import frames, listener
from emberline.rpc.addresses import open_socket
from emberline.shuffle.status import MapStatus, SizeSummary
from tests.rpc.certificates import self_signed

LOOPBACK = ("127.0.0.1", 0)
CREDENTIALS = rpc.Credentials.generate()


def echo(connection):
    while True:
        connection.send(connection.receive())


def answers(server, credentials=CREDENTIALS):
    with rpc.connect(server.address, credentials) as connection:
        connection.send("hello")
        return connection.receive() == "hello"


def read_to_end(sock):
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while part := sock.recv(4096):
            data += part
    return data


@pytest.fixture(params=["unix", "tcp", "tls"])
def link(request, tmp_path):
    credentials = rpc.Credentials.generate(self_signed(tmp_path, "app") if request.param == "tls" else None)
    address = str(tmp_path / "socket") if request.param == "unix" else LOOPBACK
    with rpc.Listener(address, credentials, echo) as server, rpc.connect(server.address, credentials) as connection:
        yield connection


@pytest.mark.parametrize("message", [None, {"a": (1, 2.5)}, b""])
def test_objects_come_back_equal(link, message):
    link.send(message)
    assert link.receive() == message


def test_a_payload_above_the_frame_limit_goes_as_several_frames(link):
    payload = random.Random(0).randbytes(1024) * (rpc.MAX_FRAME_BYTES // 1024 + 1)
    link.send(payload)
    assert link.receive() == payload


def test_threads_may_send_while_another_receives(link):
    senders = [threading.Thread(target=link.send, args=(bytes([n]) * 300_000,)) for n in range(8)]
    for sender in senders:
        sender.start()
    assert sorted(link.receive() for _ in senders) == [bytes([n]) * 300_000 for n in range(8)]


def test_a_timeout_ends_the_wait_for_a_silent_peer(link):
    link.set_timeout(0.01)
    with pytest.raises(TimeoutError):
        link.receive()


def test_the_decoder_does_not_care_how_bytes_are_cut(monkeypatch):
    monkeypatch.setattr(frames, "MAX_FRAME_BYTES", 16)
    messages = [1, "two" * 40, None, list(range(50))]
    data = b"".join(map(rpc.encode, messages))
    for step in (1, 3, 20, len(data)):
        decoder = rpc.Decoder()
        assert [m for at in range(0, len(data), step) for m in decoder.feed(data[at : at + step])] == messages


def test_an_oversized_frame_is_refused_on_its_header():
    header = frames.HEADER.pack(rpc.MAX_FRAME_BYTES + 1)
    with pytest.raises(rpc.ProtocolError, match="limit"):
        rpc.Decoder().feed(header)
    ours, theirs = socket.socketpair()
    with rpc.Connection(ours) as connection, theirs:
        theirs.sendall(header)
        with pytest.raises(rpc.ProtocolError, match="limit"):
            connection.receive()


def test_a_client_without_the_secret_never_reaches_the_handler():
    admitted = []
    with rpc.Listener(LOOPBACK, CREDENTIALS, admitted.append) as server, pytest.raises(rpc.AuthenticationError):
        rpc.connect(server.address, rpc.Credentials.generate())
    assert admitted == []


def test_a_server_without_the_secret_is_refused():
    def welcome_anyone(server):
        with server.accept()[0] as sock:
            sock.sendall(b"emberline/1\n" + bytes(32))
            sock.sendall(frames.read_exactly(sock, 64)[32:])  # the client's own proof

    with socket.create_server(LOOPBACK) as server:
        threading.Thread(target=welcome_anyone, args=(server,)).start()
        with pytest.raises(rpc.AuthenticationError, match="server does not know"):
            rpc.connect(server.getsockname(), CREDENTIALS)


def test_a_message_in_place_of_the_handshake_is_never_read():
    received = []
    with rpc.Listener(LOOPBACK, CREDENTIALS, lambda connection: received.append(connection.receive())) as server:
        with open_socket(server.address, 30) as sock:
            sock.sendall(rpc.encode("garbage " * 100))
            assert CREDENTIALS.secret not in read_to_end(sock)
        assert received == []


def test_silent_clients_hold_up_nobody_and_the_oldest_is_cut_off(monkeypatch):
    monkeypatch.setattr(listener, "MAX_HANDSHAKES", 3)
    with rpc.Listener(LOOPBACK, CREDENTIALS, echo, handshake_timeout_s=600) as server, contextlib.ExitStack() as stack:
        silent = []
        for _ in range(3):
            silent.append(stack.enter_context(open_socket(server.address, 30)))
            frames.read_exactly(silent[-1], 44)
        assert answers(server)
        assert read_to_end(silent[0]) == b""


def test_a_silent_client_is_dropped_at_the_deadline():
    with (
        rpc.Listener(LOOPBACK, CREDENTIALS, echo, handshake_timeout_s=0.05) as server,
        open_socket(server.address, 30) as sock,
    ):
        assert read_to_end(sock).startswith(b"emberline/1")


def test_a_silent_server_times_out():
    with socket.create_server(LOOPBACK) as server, pytest.raises(TimeoutError):
        rpc.connect(server.getsockname(), CREDENTIALS, timeout_s=0.05)


def test_tls_refuses_another_authority_and_plain_clients(tmp_path):
    ours = rpc.Credentials(CREDENTIALS.secret, self_signed(tmp_path, "ours"))
    other = self_signed(tmp_path, "other")
    trusting = rpc.Tls(other.certificate, other.private_key, ours.tls.authority)
    with rpc.Listener(LOOPBACK, ours, echo) as server:
        for tls in (other, trusting):
            with pytest.raises(OSError, match=r"certificate|closed|reset|pipe"):
                rpc.connect(server.address, rpc.Credentials(ours.secret, tls))
        with pytest.raises(TimeoutError):
            rpc.connect(server.address, CREDENTIALS, timeout_s=0.1)
        assert answers(server, ours)


def test_a_unix_socket_is_private_and_goes_with_its_listener(tmp_path):
    path = str(tmp_path / "socket")
    with rpc.Listener(path, CREDENTIALS, echo) as server:
        assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
        connection = rpc.connect(server.address, CREDENTIALS)
    with connection, pytest.raises(ConnectionError):
        connection.receive()
    assert not os.path.exists(path)


def test_a_connection_that_was_handed_over_outlives_the_listener():
    kept = queue.Queue()
    with rpc.Listener(LOOPBACK, CREDENTIALS, kept.put, hand_over=True) as server:
        client = rpc.connect(server.address, CREDENTIALS)
        accepted = kept.get(timeout=30)
    with client, accepted:
        client.send_bytes(b"raw")
        assert accepted.receive_bytes() == b"raw"
        assert accepted.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_the_secret_stays_out_of_logs():
    assert repr(CREDENTIALS.secret) not in repr(CREDENTIALS)


@pytest.mark.parametrize("host", ["node-1", "lone \udc80 surrogate"])
def test_compact_messages_come_back_equal_even_if_they_have_to_be_pickled(host):
    status = MapStatus("1", host, 7, b"", SizeSummary(b"\x01", 10, ((3, 2**40),)))
    result = Result(7, TaskMetrics(run_s=0.5, block_reads=[BlockRead("rdd_1_0", "disk", 3, 0.1)]), status, [b"frame"])
    data = rpc.encode(result)
    assert rpc.Decoder().feed(data) == [result]
    assert (b"emberline" in data) == (host != "node-1")
