import random

import pytest

from berth.log.kafka.lanes import deal


@pytest.mark.parametrize("lanes", [1, 5, 16])
def test_shares_stay_even_and_only_needed_moves_are_made(lanes):
    chance = random.Random(lanes)
    shares = {}
    for _ in range(500):
        held = {member: share for member, share in shares.items() if chance.random() < 0.8}
        held |= {f"{chance.random()}": [] for _ in range(chance.randint(not held, 3))}
        shares = deal(lanes, held)
        sizes = [len(share) for share in shares.values()]
        assert sorted(lane for share in shares.values() for lane in share) == list(range(lanes))
        assert max(sizes) - min(sizes) <= 1
        base, extra = divmod(lanes, len(held))
        most_keepable = sum(min(len(share), base) for share in held.values())
        most_keepable += min(extra, sum(len(share) > base for share in held.values()))
        assert sum(len(set(held[member]) & set(shares[member])) for member in held) == most_keepable


def test_a_lane_claimed_twice_or_out_of_range_is_dealt_once_or_dropped():
    assert deal(2, {"a": [0, 7], "b": [0]}) == {"a": [0], "b": [1]}
