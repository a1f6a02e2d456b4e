import time


def wait_until(condition, timeout_s=60):
    """The condition's first true value. The timeout only turns a hang into a failure."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value
