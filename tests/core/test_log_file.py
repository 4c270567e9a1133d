import logging
from concurrent.futures import ThreadPoolExecutor

from spillover.core.log_file import SharedLog


def test_writers_that_share_a_log_lose_no_line_when_it_rotates(tmp_path):
    lines = [[f"writer {writer} line {line:03}" for line in range(50)] for writer in range(4)]

    def write(own):
        # A handler of its own, as each process has.
        log = SharedLog(tmp_path / "spillover.log", most_bytes=1000)
        for line in own:
            log.handle(logging.makeLogRecord({"msg": line}))

    with ThreadPoolExecutor(4) as writers:
        list(writers.map(write, lines))
    files = list(tmp_path.glob("spillover.log*"))
    assert len(files) == 4 and max(file.stat().st_size for file in files) <= 1000
    written = sorted(line for file in files for line in file.read_text().splitlines())
    assert written == [line for own in lines for line in own]
