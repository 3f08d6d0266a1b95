"""The analysis of repetition priming, as the report, power and the preregistration see it."""

from collections.abc import Iterable, Mapping, Sequence

from cotrial.analysis.base import Analysis, Plan
from cotrial.analysis.plans.curves import PowerCurve, PowerTask
from cotrial.analysis.repetition.findings import findings_of
from cotrial.analysis.repetition.people.preceding import ADJUSTMENTS
from cotrial.analysis.repetition.power_curves import power_curves
from cotrial.analysis.repetition.profiles import BOUND, MIN_ACCURACY
from cotrial.analysis.repetition.section import RULES, PrimingSection
from cotrial.analysis.repetition.writing.scope import planned_scope
from cotrial.analysis.report.pages import Passage
from cotrial.analysis.study.data import StudyData
from cotrial.progress import Progress
from cotrial.provenance import content_hash
from cotrial.stimuli.designs.repetition.design import MEANINGS, Repetition
from cotrial.stimuli.designs.repetition.settings import RepetitionKeys
from cotrial.stimuli.items import with_role

# A release that decides a result in a new way changes its line, so that stored plans differ.
_RULES = {
    "people_adjusted_for": ", ".join(ADJUSTMENTS),
    "lag_dependence": "named only where priming is shown",
    "resemblance": "most of one type are alike, most of the other unlike, and the types differ",
}
# Plans that were stored without `_RULES` had these.
_FIRST_RULES = {
    "people_adjusted_for": "position",
    "lag_dependence": "named by the lag slope alone",
    "resemblance": "most models of a type agree",
}


class RepetitionAnalysis(Analysis):
    design = Repetition.name
    topic = PrimingSection.topic
    task_keys = RepetitionKeys
    columns = tuple(MEANINGS)

    @staticmethod
    def recognises(targets: Iterable[Mapping[str, object]]) -> bool:
        """Whether these target trials are of this design: they count their exposures."""
        return any(isinstance(row.get("exposure"), int | float) and "lag" in row for row in targets)

    def section(self, data: StudyData, progress: Progress) -> PrimingSection:
        return PrimingSection(findings_of(data, progress))

    def power(
        self, tasks: Sequence[PowerTask], sizes: Sequence[int], progress: Progress
    ) -> list[PowerCurve]:
        return power_curves(self.study, tasks, sizes, progress)

    def plan(self) -> Plan:
        targets = {name: with_role(task.items, "target") for name, task in self.tasks.items()}
        return Plan(
            covers="priming, profiles and types",
            rules={"bound": BOUND, "min_accuracy": MIN_ACCURACY, **_RULES},
            of_tasks={name: {"targets": len(own)} for name, own in targets.items()},
            of_tables={
                name: {"frequencies": content_hash({item.name: item.frequency for item in own})}
                for name, own in targets.items()
            },
            settings=["probes"],
            earlier_rules=_FIRST_RULES,
        )

    def preregistration(self, tunings: Mapping[str, str | None]) -> Passage:
        paradigms = [task.paradigm for task in self.tasks.values()]
        scope = planned_scope(paradigms, self.study.settings.payment.participants, tunings)
        context = {"paradigms": paradigms, "scope": scope, **RULES}
        return Passage("repetition/preregistration.html", context=context)
