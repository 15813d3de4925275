"""The array arithmetic of time, against plain Python and an almanac."""

from datetime import date, datetime, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from astral import Observer
from astral.sun import sunset

from eso_edge.local_time import ZoneOffsets
from eso_edge_survey import survey
from eso_edge_survey.report.curves import around_the_sun
from tests.store.archives import recording, write_archive
from tests.survey.studies import file_at, write


@pytest.mark.parametrize("name", ["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "Pacific/Apia"])
def test_local_hours_are_those_of_the_standard_library(name):
    zone = ZoneInfo(name)
    first_ms = int(datetime(2011, 1, 1, 0, 7, tzinfo=timezone.utc).timestamp()) * 1000
    last_ms = first_ms + 400 * 86_400_000
    offsets = ZoneOffsets.between(zone, first_ms, last_ms)
    edges_ms = offsets.hour_edges_ms(first_ms, last_ms)

    def hour_number(utc_ms):
        wall = datetime.fromtimestamp(utc_ms / 1000, zone).replace(tzinfo=timezone.utc)
        return wall.timestamp() // 3600

    hours = offsets.local_hours(edges_ms[:-1]).tolist()
    assert hours == [hour_number(start_ms) for start_ms in edges_ms[:-1]]
    assert hours == [hour_number(end_ms - 1) for end_ms in edges_ms[1:]]


@pytest.mark.parametrize(("latitude", "longitude"), [(-27.5, 153.0), (48.0, -123.0)])
def test_activity_goes_by_each_sites_own_sunset(tmp_path, latitude, longitude):
    zone = ZoneInfo("Australia/Brisbane" if longitude > 0 else "America/Vancouver")
    # Each file begins with a sunset, and has a bout 45 minutes later.
    starts = [sunset(Observer(latitude, longitude), date(2025, month, 10), zone) for month in (1, 6)]
    files = [recording(f"ridge/{start.month}.wav", start, 7200, [(2700, 4, 0.9)]) for start in starts]
    sites = write(tmp_path / "sites.csv", "site,lat,lon,timezone", f"ridge,{latitude},{longitude},{zone}")
    results = survey(write_archive(tmp_path / "data", *files), sites)

    curve = around_the_sun(results, results.labels["whistler"])["sunset"]
    (place,) = np.flatnonzero(curve.bouts)
    assert curve.edges_h[place] == 0.5
    assert curve.bouts_per_hour[place] == 2
    assert curve.listened_ms.sum() == 2 * 7200 * 1000


def test_a_polar_day_has_no_sunset(tmp_path):
    data = write_archive(tmp_path / "data", file_at("ridge/a.wav", "2025-06-20 00:00Z", 86_400, [60]))
    sites = write(tmp_path / "sites.csv", "site,lat,lon,timezone", "ridge,78.2,15.6,Europe/Oslo")
    results = survey(data, sites)
    assert not any(
        curve.listened_ms.any() for curve in around_the_sun(results, results.labels["whistler"]).values()
    )
