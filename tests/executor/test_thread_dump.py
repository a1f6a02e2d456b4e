import threading

from emberline.executor.thread_dump import thread_dump
from emberline.frontend import read_source
from emberline.fusion.run import Options, drain
from emberline.fusion.sinks import Count
from emberline.fusion.steps import Map
from emberline.ui.pages.tracebacks import threads
from tests.waiting import wait_until


def test_a_thread_that_spins_in_an_inlined_function_is_shown_there_wherever_it_stops():
    turns, stop = [0], []

    def spin(n):
        while not stop:
            turns[0] += 1
        return n

    thread = threading.Thread(target=drain, args=([Map(spin)], iter([1]), Count(), Options(0, True, read_source)))
    thread.start()
    try:
        wait_until(lambda: turns[0])
        dumps = [threads(thread_dump({thread.ident: 7}))[0] for _ in range(5)]
    finally:
        stop.append(True)
        thread.join()
    assert {(dump.task_id, dump.users_frame[2]) for dump in dumps} == {(7, "spin")}
    assert {dump.users_frame[3] for dump in dumps} <= {"while not stop:", "turns[0] += 1"}
    assert "emberline loop" not in dumps[0].stack
