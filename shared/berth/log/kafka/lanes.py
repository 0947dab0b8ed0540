"""Share lanes among a group's members, moving as few as possible."""

from collections.abc import Iterable, Mapping


def deal(lanes: int, held: Mapping[str, Iterable[int]]) -> dict[str, list[int]]:
    """Give each lane to one member. Shares differ by at most one, and a lane moves only to make that so."""
    free = set(range(lanes))
    shares: dict[str, list[int]] = {}
    for member in sorted(held):
        shares[member] = sorted(free.intersection(held[member]))
        free.difference_update(shares[member])
    # Those who hold most get the larger shares, so a newcomer never takes a lone lane.
    ranked = sorted(shares, key=lambda member: -len(shares[member]))
    base, extra = divmod(lanes, len(ranked))
    quotas = {member: base + (rank < extra) for rank, member in enumerate(ranked)}
    for member, quota in quotas.items():
        free.update(shares[member][quota:])
        del shares[member][quota:]
    for member, quota in quotas.items():
        taken = sorted(free)[: quota - len(shares[member])]
        free.difference_update(taken)
        shares[member] += taken
    return shares
