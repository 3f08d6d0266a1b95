"""Our use of benepar, against stock benepar on the transformers that it was written for."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
import torch
from helpers.dialogues import Toy
from hypothesis import given
from hypothesis import strategies as st
from nltk import Tree

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.model_eval.dialogue import constituency
from cotrial.model_eval.dialogue.chart import best_spans
from cotrial.model_eval.dialogue.parsing import TurnParser
from cotrial.stimuli.dialogues.trees import read_syntax, unescaped

STOCK = [sys.executable, Path(__file__).parents[1] / "helpers" / "stock_benepar.py"]
T5, BERT = "google-t5/t5-small", "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    nlp, folder = spacy.blank("en"), tmp_path_factory.mktemp("spacy")
    nlp.add_pipe("sentencizer")
    nlp.to_disk(folder)
    return str(folder)


@pytest.fixture(scope="module")
def built(tmp_path_factory, transformers4):
    """The T5 one tags words and has its own encoder layer, as the released ones do."""
    folders = {encoder: str(tmp_path_factory.mktemp("parser")) for encoder in (T5, BERT)}
    for encoder, folder in folders.items():
        subprocess.run([*STOCK, "build", folder, encoder], env=transformers4, check=True)
    return folders


@pytest.mark.slow
@pytest.mark.parametrize(("encoder", "every"), [(T5, 10), (BERT, 15)])
def test_trees_are_stock_benepars(shared, built, pipeline, transformers4, tmp_path, encoder, every):
    """On a sample of GUM's 1,575 development sentences. ALL_SENTENCES=1 takes minutes more."""
    from benepar.ptb_unescape import guess_space_after, ptb_unescape

    with gzip.open(shared / "gum" / "dev.trees.gz", "rt", encoding="utf-8") as lines:
        leaves = [Tree.fromstring(line).leaves() for line in lines]
    leaves = leaves if os.environ.get("ALL_SENTENCES") else leaves[::every]
    texts = [
        "".join(w + " " * s for w, s in zip(ptb_unescape(x), guess_space_after(x), strict=True))
        for x in leaves
    ]
    texts = [text.strip() for text in texts] + ["“I ’ m here”—see [1 ]. Go ]. Go ]."]
    stock = subprocess.check_output(
        [*STOCK, "parse", built[encoder], pipeline],
        input=json.dumps(texts).encode(),
        env=transformers4,
    )
    ours = TurnParser(built[encoder], pipeline, tmp_path).parse(texts)
    # Without a tagger anywhere, stock benepar leaves a word's tag empty.
    trees = [[t.replace("( ", "(UNK ") for t in own] for own in json.loads(stock)["trees"]]
    assert [list(ours[text].trees) for text in texts] == trees


@pytest.mark.slow
def test_no_turn_is_silently_empty(built, pipeline, tmp_path):
    texts = ["a \u200b b \u200b", "a b", "\u200b", "Go. " + "far " * 600, "", "a \\", "a </s> (b)"]
    found = TurnParser(built[T5], pipeline, tmp_path).parse(texts)
    assert found[texts[0]] == found["a b"]
    assert [parse.problem for parse in found.values()] == [
        *(None, None, "no word that the parser can read", "a sentence of over 512 subwords"),
        *(None, None, None),
    ]
    for text in texts[-2:]:
        leaves = Tree.fromstring(*found[text].trees).leaves()
        assert leaves == read_syntax(found[text].trees).words
        assert unescaped("".join(leaves)) == text.replace(" ", "")


@pytest.mark.slow
def test_a_sentence_is_parsed_once_even_across_an_interruption(
    built, pipeline, tmp_path, monkeypatch
):
    texts = [f"Yes. It is {'very ' * n}good. Yes." for n in range(60)]
    expected = TurnParser(built[T5], pipeline, tmp_path / "other").parse(texts)
    seen, real = [], constituency.ConstituencyParser._trees

    def counting(self, batch):
        seen.extend(sentence.words for _, sentence, _ in batch)
        return real(self, batch)

    def interrupt(name, done, total):
        if name == "Parsing" and done:
            raise KeyboardInterrupt

    monkeypatch.setattr(constituency.ConstituencyParser, "_trees", counting)
    with pytest.raises(KeyboardInterrupt):
        TurnParser(built[T5], pipeline, tmp_path).parse(texts, interrupt)
    assert 0 < len(seen) < 61
    assert TurnParser(built[T5], pipeline, tmp_path).parse(texts) == expected
    assert len(seen) == 61
    monkeypatch.delattr(constituency, "load_benepar")
    assert TurnParser(built[T5], pipeline, tmp_path).parse(texts) == expected


@pytest.mark.slow
def test_the_analysis_runs_from_raw_text_and_again_from_its_own_trees(built, pipeline, tmp_path):
    toy = Toy(20)
    toy.write_model(tmp_path / "models", "m", 0.5)
    given = {"corpus": toy.write(tmp_path / "corpus"), "generations": tmp_path / "models"}
    given |= {"draws": 0, "measures": ["syntactic"]}
    first = workflows.dialogue_analyze(tmp_path / "a", parser=built[T5], spacy=pipeline, **given)
    again = workflows.dialogue_analyze(tmp_path / "b", trees=tmp_path / "a/trees.jsonl.gz", **given)
    assert set(first.tables["checks"]["variant"]) == {"repaired", "without echoes"}
    for name in ("coefficients", "checks"):
        assert first.tables[name].equals(again.tables[name])


@pytest.mark.slow
def test_a_wrong_parser_or_pipeline_is_named(built, pipeline, tmp_path):
    spacy.blank("en").to_disk(tmp_path / "blank")
    (tmp_path / "benepar_model.bin").touch()
    for parser, nlp, words in [
        ("benepar_en3_larg", pipeline, "Did you mean 'benepar_en3_large'"),
        (built[BERT], "en_nothing", "neither an installed spaCy pipeline"),
        (built[BERT], str(tmp_path / "blank"), "finds sentences"),
        (str(tmp_path), pipeline, "Cannot load the parser"),
    ]:
        with pytest.raises(CotrialError, match=words):
            TurnParser(parser, nlp, tmp_path / "cache").parse(["Go."])


@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_gives_the_same_trees(built, pipeline, tmp_path):
    texts = list(Toy(5).trees)
    cpu, gpu = (TurnParser(built[T5], pipeline, tmp_path / d, d) for d in ("cpu", "cuda"))
    assert gpu.parse(texts) == cpu.parse(texts)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(0, 10**6))
def test_the_chart_finds_the_best_of_all_trees(lengths, seed):
    scores = torch.randn(len(lengths), 6, 6, 3, generator=torch.Generator().manual_seed(seed))
    scores[..., 0] = 0

    def totals(own, start, end, root=False):
        best = own[start, end - 1, root:].max().item()
        if end - start == 1:
            return [best]
        halves = ((totals(own, start, m), totals(own, m, end)) for m in range(start + 1, end))
        return [best + a + b for left, right in halves for a in left for b in right]

    for own, n, spans in zip(
        scores, lengths, best_spans(scores.clone(), lengths, True), strict=True
    ):
        total = sum(own[start, end - 1, label].item() for start, end, label in spans)
        assert total == pytest.approx(max(totals(own, 0, n, 1)), abs=1e-4)
        assert len(spans) == 2 * n - 1
