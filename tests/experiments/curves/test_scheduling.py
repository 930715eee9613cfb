"""Assignment of tasks to idle workers."""

import threading

import pytest

from pluggable_parser.core.parallel.workers import schedule_tasks


@pytest.mark.parametrize("task_count", [0, 1, 2, 50])
@pytest.mark.parametrize(
    ("runners", "local_runner"), [([str], None), ([str] * 3, None), ([], str), ([str] * 3, str)]
)
def test_each_task_runs_once(task_count, runners, local_runner):
    results = schedule_tasks(range(task_count), runners, local_runner)
    assert sorted(results) == [(task, str(task)) for task in range(task_count)]


def test_the_first_task_runs_in_the_calling_thread():
    def get_thread(task):
        return threading.current_thread()

    threads = dict(schedule_tasks([0, 1], [get_thread], get_thread))
    assert threads[0] is threading.current_thread() and not threads[1].is_alive()


def test_results_are_yielded_in_order_of_completion():
    release_event = threading.Event()
    results = schedule_tasks([0, 1, 2], [lambda task: release_event.wait(60), str])
    assert [next(results), next(results)] == [(1, "1"), (2, "2")]
    release_event.set()
    assert list(results) == [(0, True)]


def test_no_task_starts_after_an_error():
    started_tasks = []

    def compute_reciprocal(task):
        started_tasks.append(task)
        return 1 / task

    with pytest.raises(ZeroDivisionError):
        list(schedule_tasks([1, 0, 2], [compute_reciprocal]))
    assert started_tasks == [1, 0]
