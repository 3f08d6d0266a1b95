"""One study on one database: all that the routes and the experimenter's commands share."""

from datetime import timedelta
from functools import partial

from cotrial.errors import CotrialError
from cotrial.experiment_server import erasing
from cotrial.experiment_server.assignment import next_condition
from cotrial.experiment_server.experiment import Experiment
from cotrial.experiment_server.store import erasure, participants, trials
from cotrial.experiment_server.store.database import Database
from cotrial.experiment_server.store.generated import IDENTITY, generated_codes
from cotrial.provenance import content_hash
from cotrial.stimuli.drafts import discard_abandoned
from cotrial.stimuli.study import Study


class ServedStudy:
    def __init__(self, study: Study, database: Database) -> None:
        self.study, self.settings, self.database = study, study.settings, database
        self.experiment = experiment = Experiment(study)
        if participants.designs(database) - {experiment.design}:
            raise CotrialError(
                f"The trials, keys or timing of {study.folder} have changed since people took "
                "part. Undo the edit, or copy the study without its data folder and serve the copy."
            )
        chosen = self.settings.prolific.codes.model_dump()
        made = generated_codes(database, [IDENTITY, *chosen])
        self.identity = made[IDENTITY]
        self.codes: dict[str, str] = {name: code or made[name] for name, code in chosen.items()}
        # It is public. The generated codes keep anyone from guessing at the chosen ones.
        self.fingerprint = content_hash(
            [made, self.codes, experiment.minutes, self.settings.payment.hourly_rate]
        )
        self.writer = trials.TrialWriter(database)
        lists = [experiment.lists(condition) for condition in range(len(experiment.conditions))]
        self.terms = participants.Enrolment(
            form=experiment.form,
            wording=experiment.wording,
            design=experiment.design,
            has_check=bool(experiment.checks),
            idle=timedelta(minutes=self.settings.idle_minutes),
            min_accuracy=self.settings.exclusions.min_accuracy,
            assign=partial(next_condition, lists),
            trial_count=self.trial_count,
        )

    def tidy(self) -> None:
        """Before the server starts: what an edit, an upgrade or a crash has left to do."""
        erasure.drop_other_previews(self.database, self.experiment.design)
        participants.fill_planned_trials(self.database, self.trial_count)
        erasing.apply_marks(self.study, self.database)
        self.study.finish_forgetting()
        discard_abandoned(self.study)

    @property
    def is_open(self) -> bool:
        """Otherwise it serves previews only."""
        return not self.experiment.form.placeholders

    def trial_count(self, condition: int) -> int:
        return len(self.experiment.steps(condition))

    def has_all_trials(self, participant: participants.Participant) -> bool:
        answered = trials.answered(self.database, participant.pseudonym)
        return len(answered) == self.trial_count(participant.condition)
