"""Progress bars on stderr. Messages go through `logging`, so the API is silent by default."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

ProgressCallback = Callable[[float], None]


def discard_progress(amount: float) -> None:
    """Ignore `amount`. This is the `ProgressCallback` when no progress bar is displayed."""


class Progress:
    """Displays a bar for each running task, if enabled and if stderr is a terminal or notebook."""

    def __init__(self, shown: bool = False, animated: bool = True) -> None:
        """Enable the bars if `shown`. Unless `animated`, no thread redraws them; updates do."""
        is_visible = shown and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._display = _make_display(animated) if is_visible else None

    @contextlib.contextmanager
    def track_task(
        self, description: str, total: float | None = None
    ) -> Iterator[ProgressCallback]:
        """Display a bar labelled `description`, and yield the callback that advances it."""
        display = self._display
        if display is None:
            yield discard_progress
            return
        display.start()
        # The bar is indeterminate until its first update: LIBLINEAR, for one, reports no progress.
        task_id, completed_amount = display.add_task(description, total=None, count=""), 0.0

        def advance_bar(amount: float) -> None:
            nonlocal completed_amount
            completed_amount += amount
            display.update(
                task_id, total=total, completed=completed_amount, count=f"{completed_amount:,.0f}"
            )
            if not display.live.auto_refresh:
                display.refresh()

        try:
            yield advance_bar
        finally:
            display.remove_task(task_id)
            if not display.tasks:
                display.stop()


def _make_display(animated: bool) -> rich.progress.Progress:
    from rich import console, progress

    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(text_format_no_percentage="{task.fields[count]}"),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        auto_refresh=animated,
        transient=True,
        redirect_stdout=False,
    )
