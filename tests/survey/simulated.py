"""A simulated study of an owl that calls after dusk, whose true occupancy is known."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from eso_edge.store.study import Study
from tests.store.archives import recording, write_many
from tests.survey.studies import write

FIRST_EVENING = datetime(2025, 5, 1, 16, tzinfo=ZoneInfo("Australia/Brisbane"))
TRUE_SCORE = 0.93
"""Every true call scores this or more, and every false alarm less."""


def simulate_study(folder, site_names, nights, days_between_sites=0):
    """Writes `data`, with a verdict on every bout, and `sites.csv`. Gives the names of the occupied sites.

    Every other site is a forest. The owl lives in the first 80 % of those, and 40 % of the fields.
    """
    random = np.random.default_rng(5)
    forests = site_names[::2]
    fields = site_names[1::2]
    occupied = forests[: round(0.8 * len(forests))] + fields[: int(0.4 * len(fields))]
    files = []
    rows = []
    for place, name in enumerate(site_names):
        position = f"{random.uniform(-27.45, -27.3):.5f},{random.uniform(152.7, 152.9):.5f}"
        rows.append(f"{name},{position},AU,+10,{'forest' if name in forests else 'field'}")
        for night in range(nights):
            starts_s = random.uniform(0, 15 * 3600, random.poisson(1))
            bouts = [(start_s, 4, random.uniform(0.8, TRUE_SCORE)) for start_s in starts_s]
            if name in occupied and random.random() < 0.5:
                starts_s = 4500 + random.gamma(2, 3000, 1 + random.poisson(5))
                bouts += [(start_s, 4, random.uniform(TRUE_SCORE, 1)) for start_s in starts_s]
            dead = [(0, 15 * 3600)] if random.random() < 0.1 else []
            start = FIRST_EVENING + timedelta(days=night + place * days_between_sites)
            files.append(
                recording(f"{name}/{night}.wav", start, 15 * 3600, [] if dead else bouts, dead, "owl")
            )
    data = write_many(folder / "data", files)
    write(folder / "sites.csv", "site,latitude,longitude,country,timezone,habitat", *rows)
    verdicts = [f"{bout.id},{'yes' if bout.score >= TRUE_SCORE else 'no'}" for bout in Study([data]).bouts()]
    write(data / "verdicts.csv", "id,verdict", *verdicts)
    return occupied
