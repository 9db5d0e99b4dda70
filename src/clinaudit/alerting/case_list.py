"""The events that the protocol warned of and a model did not, for a chart review."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clinaudit.alerting.events import Events
from clinaudit.alerting.scan import Scan
from clinaudit.alerting.specification import AlertsSpec


def newly_missed(spec: AlertsSpec, scan: Scan, events: Events) -> pd.DataFrame:
    """A row for each model and event, in the order of the table of events."""
    stays, written = scan.stays.loc[events.first["stay"]], events.written
    lead = scan.protocol["lead"].loc[stays.index].to_numpy()
    rules = np.array([*spec.protocol.names, None], object)
    warned = pd.DataFrame(
        {
            "event_row": written.index,
            "encounter": written[events.placing.encounter].to_numpy(),
            # As text, because a workbook cannot hold a time zone.
            "event_time": written[events.placing.time.name].to_numpy(object).astype(str),
            "protocol_rule": rules[stays["rule"].fillna(-1).astype(int)],
            "protocol_lead": (lead / spec.clock.step).round(4),
        }
    )
    lists = []
    for position, model in enumerate(spec.models):
        peak = stays[f"window peak {position}"].to_numpy()
        rows = warned.assign(model=model.name, highest_risk=peak, threshold=model.threshold)
        lists.append(rows[~np.isnan(lead) & ~(peak >= model.threshold)])
    return pd.concat(lists, ignore_index=True)
