import pytest
from helpers.prolific import TOKEN, StandIn
from helpers.studies import configure
from helpers.visitors import application


@pytest.fixture
def app(study, backend):
    """Visitors press one key throughout, so accuracy must not decide whose data are usable."""
    configure(study, exclusions={"min_accuracy": 0}, url="https://lab.example.org/study")
    with application(study) as app:
        yield app


@pytest.fixture
def words(study):
    configure(study, tasks=["categorization"], timing={"feedback_ms": 0})
    return study


@pytest.fixture
def prolific(shared, monkeypatch):
    with StandIn(shared).running() as stand_in:
        monkeypatch.setenv("PROLIFIC_API_URL", stand_in.url)
        monkeypatch.setenv("PROLIFIC_TOKEN", TOKEN)
        yield stand_in
