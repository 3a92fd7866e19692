"""What a notebook shows of a model."""

from __future__ import annotations

import html


def inline_report(caption: str, report: str) -> str:
    """The report is a whole page, so it gets a frame in which its styles cannot reach the notebook.

    Without allow-same-origin its scripts cannot either. The caption is what remains where a viewer
    strips frames, or if there is no report.
    """
    shown = f"<p><code>{html.escape(caption)}</code></p>"
    if not report:
        return shown
    return (
        f'{shown}<iframe title="The job\'s report" sandbox="allow-scripts" '
        'style="width: 100%; height: 720px; border: 0; resize: vertical" '
        f'srcdoc="{html.escape(report)}"></iframe>'
    )
