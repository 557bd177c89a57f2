"""The junctions along a path, from the streets that it was matched to."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roadgaze.context.matching import Passage, match
from roadgaze.context.motion import known
from roadgaze.context.network import Leg, Network, network_around
from roadgaze.context.path import DrivenPath
from roadgaze.context.priority import Crossing, counts, judge, turn_deg
from roadgaze.core.arrays import Bools
from roadgaze.core.camera import TrafficSide
from roadgaze.core.route import SPACING_M
from roadgaze.formats.osm import Streets

_ENTRY_M = 6.0
_ONE_JUNCTION_M = 25.0
_SEARCH_SPACING = 10


@dataclass(frozen=True)
class Junction:
    """`index` is the path's point at which it is entered."""

    index: int
    type: str
    priority: str


def find_junctions(
    path: DrivenPath, streets: Streets, traffic_side: TrafficSide
) -> tuple[list[Junction], Bools]:
    """The junctions that the path enters, and whether the map covers each of its points."""
    junctions: list[Junction] = []
    mapped = np.zeros(len(path), bool)
    points_m = path.points_m[known(path.points_m)][::_SEARCH_SPACING]
    if path.origin_lat_lon is None or not len(points_m):
        return junctions, mapped
    network = network_around(streets, points_m, path.origin_lat_lon)
    for passage in match(path, network) if network.legs else ():
        mapped[max(passage.start - 1, 0) : passage.stop + 1] = True
        for centre_m, crossing in _crossings(passage, network):
            index = round((centre_m - _ENTRY_M) / SPACING_M)
            again = junctions and (index - junctions[-1].index) * SPACING_M < _ENTRY_M
            if passage.start <= index < passage.stop and not again:
                if verdict := judge(crossing, network, traffic_side):
                    junctions.append(Junction(index, *verdict))
    return junctions, mapped


def _crossings(passage: Passage, network: Network) -> Iterator[tuple[float, Crossing]]:
    """Each group of nodes at which other streets join, with the way to its first node."""
    legs = [*passage.legs, *_onward(passage.legs[-1], network)]
    groups: list[list[int]] = []
    for number, (arrival, departure) in enumerate(pairwise(legs)):
        if not _others(arrival, departure, network):
            continue
        # A divided road crosses at two nodes. A roundabout's entry and exit stay apart.
        between = legs[groups[-1][0] + 1 : number + 1] if groups else []
        close = between and sum(leg.length_m for leg in between) <= _ONE_JUNCTION_M
        if close and not any(leg.road.roundabout for leg in (*between, departure)):
            groups[-1].append(number)
        else:
            groups.append([number])
    for group in groups:
        others = [leg for n in group for leg in _others(legs[n], legs[n + 1], network)]
        crossing = Crossing(
            legs[group[0]], legs[group[0] + 1 : group[-1] + 1], legs[group[-1] + 1], others
        )
        yield float(passage.ends_m[group[0]]), crossing


def _onward(last: Leg, network: Network) -> list[Leg]:
    """The straightest way on, for a track that ends as it enters a junction."""
    choices = [leg for leg in network.legs[last.end].values() if leg.end != last.start]
    return sorted(choices, key=lambda leg: abs(turn_deg(last, leg)))[:1]


def _others(arrival: Leg, departure: Leg, network: Network) -> list[Leg]:
    return [
        leg
        for leg in network.legs[arrival.end].values()
        if leg.end not in (arrival.start, departure.end) and counts(leg)
    ]
