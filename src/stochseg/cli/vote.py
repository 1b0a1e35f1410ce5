"""A batch's model, chosen by a vote among a few of its images."""

from collections.abc import Collection
from pathlib import Path

from stochseg.api.shared import SharedModel, dimensions, is_shareable, typical
from stochseg.cli import work
from stochseg.cli.job import Job
from stochseg.cli.survey import Case
from stochseg.cli.team import Team
from stochseg.options import Progress

_VOTERS = 5  # of which two may be odd


def missing_models(cases: list[Case], known: Collection[str], team: Team) -> dict[str, SharedModel]:
    """One for the 2D images and one for the volumes, unless it is known."""
    kinds: dict[str, dict[str, Case]] = {}
    for case in cases:
        if is_shareable(case.options) and (kind := dimensions(case.shape[:-1])) not in known:
            kinds.setdefault(kind, {})[case.identity] = case
    return {kind: typical(found) for kind, alike in kinds.items() if (found := _proposals(alike, team))}


def _proposals(cases: dict[str, Case], team: Team) -> list[SharedModel]:
    """Voters are picked by their content, so that names and order do not count. One of mere noise is passed over."""
    team.machine.report(Progress("choosing a model", 0, 1))
    waiting, votes = [Job(cases[key], Path(), {}) for key in sorted(cases)], dict[str, tuple[SharedModel, bool]]()
    while waiting and (wanted := _VOTERS - sum(not is_noise for _, is_noise in votes.values())):
        ends = team.results(work.proposed_model, waiting[:wanted], lambda job: None)
        votes |= {job.case.identity: vote for job, vote in ends if vote}
        waiting = waiting[wanted:]
    ordered = [votes[key] for key in sorted(votes)]
    return [model for model, is_noise in ordered if not is_noise] or [model for model, _ in ordered]
