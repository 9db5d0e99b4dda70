"""A task that runs in another process while this one goes on."""

import os
import time
from functools import partial

import psutil
import pytest

from clinaudit.errors import InputError, WorkerDiedError
from clinaudit.files import read_text
from clinaudit.parallel import meanwhile


def test_the_output_comes_from_another_process():
    with meanwhile(os.getpid) as wait:
        assert wait() != os.getpid()


def test_its_error_is_raised_here(tmp_path):
    task = partial(read_text, tmp_path / "absent.txt", max_bytes=9)
    with pytest.raises(InputError, match="absent"), meanwhile(task) as wait:
        wait()


def test_its_death_is_named():
    with pytest.raises(WorkerDiedError, match="memory"), meanwhile(partial(os._exit, 1)) as wait:
        wait()


def test_it_is_stopped_when_this_process_gives_up():
    def workers():
        children = psutil.Process().children()
        return {x for x in children if "popen_loky" in " ".join(x.cmdline())}

    before = workers()
    with meanwhile(partial(time.sleep, 600)):
        started = workers() - before
    assert started
    assert not any(x.is_running() for x in started)
