"""The savings report: one HTML file that needs no other."""

import base64
import time
from collections import defaultdict

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.savings import MOST_PARTS, Savings
from edgeopt.web.drawing.pictures import DailySavings
from edgeopt.web.figures import FILTERS
from edgeopt.web.standalone import standalone_page


def render_report(savings: Savings) -> str:
    parts = defaultdict(list)
    for part in savings.parts:
        parts[part.machine, part.program].append(part)
    return standalone_page(
        "report.html",
        FILTERS,
        sheets=("page.css", "report.css"),
        savings=savings,
        parts=dict(sorted(parts.items())),
        chart=_chart(savings) if len(savings.days) > 1 else None,
        local=savings.shop.text,
        most_parts=MOST_PARTS,
        made_at=timestamp(time.time()),
    )


def _chart(savings: Savings) -> str:
    from edgeopt.web.drawing.render import render

    accounts = savings.days.values()
    daily = DailySavings(
        list(savings.days),
        [account.saved.cutting_s for account in accounts],
        [account.could_save.cutting_s for account in accounts],
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(render(daily, 'svg')).decode()}"
