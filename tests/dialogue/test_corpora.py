"""Users' corpora, models' turns, and the text of the protocol."""

import json

import pytest
from helpers.dialogues import Toy, write_lines
from hypothesis import given
from hypothesis import strategies as st

from cotrial.errors import CotrialError
from cotrial.stimuli.dialogues.corpus import Position, Responder
from cotrial.stimuli.dialogues.formats import read_corpus
from cotrial.stimuli.dialogues.generations import find_generations, gathered, read_generations
from cotrial.stimuli.dialogues.protocol import cleaned, is_over, tagged_prompt
from cotrial.stimuli.dialogues.repair import repaired


def texts(corpus):
    return {key: [turn.text for turn in turns] for key, turns in corpus.dialogues.items()}


@pytest.mark.parametrize("kind", ["dailydialog", "table", "convokit", "released", "chat"])
def test_every_format_gives_the_same_corpus(tmp_path, kind):
    toy = Toy(12)
    path = toy.write(tmp_path / "corpus", kind)
    saved = path.read_text(encoding="utf-8")
    for variant in (saved, "\ufeff\n" + saved.replace("\n", "\r\n\r\n"), saved.rstrip()):
        path.write_text(variant, encoding="utf-8", newline="")
        corpus = read_corpus(path, responder="human" if kind == "chat" else None)
        assert texts(corpus) == toy.dialogues
        assert corpus.positions == [
            (key, turn) for key, own in toy.dialogues.items() for turn in range(6, len(own) + 1, 2)
        ]
        assert [each.name for each in corpus.responders()] == ["human"]


def test_an_assistant_is_never_taken_for_a_person(tmp_path):
    def message(role, content):
        return {"role": role, "content": content}

    logs = [
        [message("Assistant", "Hello."), message("user", "Hi."), message("user", "Help?")],
        [message("user", [{"type": "text", "text": "Look."}, {"type": "image_url"}])],
    ]
    logs[0] += [message("assistant", None), message("tool", "42"), message("assistant", "Yes.")]
    logs[1] += [
        message("assistant", "") | {"tool_calls": [{"id": "1"}]},
        message("user", [{"type": "tool_result", "content": "42"}]),
        message("assistant", [{"type": "reasoning", "text": "Hm."}, {"text": "Nice.\n"}]),
    ]
    lines = [{"messages": logs[0]}, {"messages": logs[1], "model": "m"}, {"messages": []}]
    corpus = read_corpus(write_lines(tmp_path / "chats.jsonl", lines))
    assert texts(corpus) == {"1": ["Hello.", "Hi. Help?", "Yes."], "2": ["Look.", "Nice."]}
    assert {each.name: dict(each.responses) for each in corpus.responders()} == {
        "assistant": {("1", 3): "Yes."},
        "m": {("2", 2): "Nice."},
    }
    assert corpus.left_out == {"no response from turn 2 on": 1}
    assert list(corpus.human_turns().values()) == ["Hi. Help?", "Look."]


def test_a_table_is_read_as_people_save_it(tmp_path):
    path = tmp_path / "talk.csv"
    path.write_text(
        "Our talks\nText;Speaker;Turn;DIALOGUE\n"
        '"Two;\nlines";bo ;10;x\nNA;Al;1;x\n;;;\nnull;AL;2;x\na;p;1;y\nb;q;2;y\nc;r;3;y\n'
    )
    corpus = read_corpus(path, first_turn=2)
    assert texts(corpus) == {"x": ["NA null", "Two; lines"]}
    assert corpus.left_out == {"more than two speakers": 1}


def test_the_side_that_responds_can_be_named(tmp_path):
    (path := tmp_path / "t.csv").write_text("dialogue,speaker,text\n1,Bot,a\n1,al,b\n1,Bot,c\n")
    assert read_corpus(path, responder="model").responding_speakers() == "'al'"
    [bot] = read_corpus(path, responder="model", speaker="BOT").responders()
    assert (bot.kind, dict(bot.responses)) == ("model", {("1", 3): "c"})
    with pytest.raises(CotrialError, match="1 with no speaker 'robot'"):
        read_corpus(path, speaker="robot")


def test_a_branching_thread_is_not_made_into_a_dialogue(tmp_path):
    def utterance(root, name, parent, time):
        fields = {"id": name, "root": root, "user": name[-1], "text": name}
        return fields | {"reply_to": parent, "timestamp": time}

    thread = [utterance(1, "a1", None, 1), utterance(1, "b2", "a1", 2), utterance(1, "c2", "a1", 3)]
    timed = [utterance(2, "e2", None, "10"), utterance(2, "d1", None, "9")]
    write_lines(tmp_path / "utterances.jsonl", thread + timed)
    corpus = read_corpus(tmp_path, first_turn=2)
    assert (texts(corpus), corpus.left_out) == ({"2": ["d1", "e2"]}, {"replies that branch": 1})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("A title\na __eou__ b __eou__\n", "line 1: there is no __eou__"),
        ("a __eou__ b __eou__\n", "1 with no response from turn 6 on"),
        ("dialogue,speaker,text\n1,a,x\n,b,y\n", "line 3: the dialogue is empty"),
        ("dialogue,who,text\n1,a,x\n", "no column 'speaker'"),
        ('{"messages": []}\n{"messages": [}\n', "line 2: this is not valid JSON"),
        ('{"messages": [{"role": "bot", "content": ""}]}', "messages.0.role"),
        ('{"messages": [{"role": "user", "content": "\\ud800"}]}', "line 1"),
        ('{"id": 1, "messages": []}\n{"id": "1", "messages": []}', "2 dialogues with the id '1'"),
        ('{"a": 1}\n{"a": 2}', "JSON of an unknown kind"),
        ("[" * 100_000, "too deeply nested"),
        ("a" * 100_001 + " __eou__", "more than 100,000 characters"),
        ("[]", "has no column"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_corpus_is_refused_with_its_cause(tmp_path, content, words):
    (tmp_path / "corpus").write_text(content)
    with pytest.raises(CotrialError, match=words):
        read_corpus(tmp_path / "corpus")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda d: d["3"][2].update(content="Other."), "dialogue 3, turn 3 reads 'Other.'"),
        (lambda d: d.pop("2"), "dialogue 2 is missing"),
        (lambda d: d["4"].append(d["4"][0]), "dialogue 4"),
        (lambda d: d["1"][3].update(role="model"), "dialogue 1, turn 4 is a model's"),
        (lambda d: d["1"][5].update(role="assistant"), "dialogue 1, turn 6 is not a model's"),
        (lambda d: d.update({"99": d["1"]}), "dialogue 99 is not among"),
    ],
)
def test_turns_that_do_not_line_up_are_refused_at_the_first_mismatch(tmp_path, spoil, words):
    toy = Toy(5)
    corpus, path = read_corpus(toy.write(tmp_path / "corpus")), toy.write_model(tmp_path, "m", 0)
    for given_path in (tmp_path, tmp_path / "m", path.parent, path):
        assert find_generations(given_path) == [("m", path)]
    assert list(read_generations("m", path, corpus.first(2)).responses) == corpus.first(2).positions
    (loose := tmp_path / "loose.json").write_bytes(path.read_bytes())
    toy.write(tmp_path / "corpus.json", "released")
    assert find_generations(tmp_path) == [("m", path), ("loose", loose)]
    turns = json.loads(path.read_text())
    spoil(turns)
    path.write_text(json.dumps(turns))
    with pytest.raises(CotrialError, match=words):
        read_generations("m", path, corpus)


def test_only_a_base_model_and_its_instruct_model_make_a_pair(tmp_path):
    corpus = read_corpus(Toy(2).write(tmp_path / "corpus"))

    def model(name, *declared):
        return Responder(name, {Position("1", 6): name}, *declared)

    models = [model("a", "base", "p"), model("b", "instruct", "p"), model("c", "base", "q")]
    models += [model("x"), model("y")]
    found = gathered(corpus, models, [("y", "x")])
    assert [(each.name, each.kind, each.pair) for each in found] == [
        ("human", "human", None),
        ("c", "base", None),
        ("a", "base", "p"),
        ("b", "instruct", "p"),
        ("y", "base", "y"),
        ("x", "instruct", "y"),
    ]
    names = ("Llama-3.2-1B", "Llama-3.2-1B-Instruct")
    papers = [model(n, kind, names[0]) for n, kind in zip(names, ("base", "instruct"), strict=True)]
    again = model("again", "base", names[0], {"seed": 1})
    assert [e.pair for e in gathered(corpus, [*papers, again], [])] == [None, *names[:1] * 2, None]
    for others, pairs, words in [
        ([Responder("z", {Position("2", 6): ""})], [("x", "z")], "different dialogues"),
        ([model("a")], [], "'a' is taken twice"),
        ([model("human")], [], "'human' is taken"),
        ([model("pooled")], [], "'pooled' is taken"),
        ([], [("a", "z")], "no model 'z'"),
        ([], [("a", "x"), ("a", "y")], "named twice"),
    ]:
        with pytest.raises(CotrialError, match=words):
            gathered(corpus, models + others, pairs)


def test_the_prompt_is_the_released_one():
    assert tagged_prompt([("user", "Hi ."), ("assistant", "Yes ?"), ("user", "Go .")]) == (
        "<system> Continue this conversation based on the given context. </system>\n"
        "<user> Hi . </user>\n<assistant> Yes ? </assistant>\n<user> Go . </user>\n<assistant>"
    )


@pytest.mark.parametrize(
    ("raw", "turn"),
    [
        (' "Sure."\n\nCome  in! </assistant>\n<user> No.', "Sure. Come in!"),
        ("*waves* Hello (softly) there 😀. And then", "Hello  there ."),
        ("no full stop", "no full stop"),
        (" <user> Hi.", ""),
        ("1 < 2, I think.", "1 < 2, I think."),
    ],
)
def test_cleaning(raw, turn):
    assert cleaned(raw) == turn


@given(*[st.text('<>a .*()"\n😀', max_size=14)] * 2)
def test_stopping_early_never_changes_a_turn(start, rest):
    assert not is_over(start) or cleaned(start) == cleaned(start + rest)


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("Well , that's too far.Can you ?", "Well, that's too far. Can you?"),
        ("I ’ Ve $ 40 , and it ' s 5 % .", "I've $40, and it's 5%."),
        ("OK.It is ( maybe ) 3:00 p . m . I go ...", "OK. It is (maybe) 3:00 p.m. I go..."),
        ("The U.S.A. pays 1.50 at example.com, or .5 more.", None),
    ],
)
def test_the_repair(text, mended):
    assert repaired(text) == (mended or text)


def test_sharegpt_is_read(shared):
    corpus = read_corpus(shared.parent / "cases" / "sharegpt.json")
    assert (len(corpus.dialogues), len(corpus.positions)) == (3, 12)
    assert [each.kind for each in corpus.responders()] == ["model"]


@pytest.mark.parametrize(
    ("chat", "role", "text", "roles"),
    [
        ("conversations", "from", "value", ("system", "Human", "observation", "gpt")),
        ("conversation", "role", "content", ("system", "user", "tool", "assistant")),
        ("chat_messages", "sender", "text", ("system", "human", "tool", "assistant")),
        (None, "role", "content", ("system", "user", "tool", "model")),
    ],
)
def test_chats_go_by_many_names(tmp_path, chat, role, text, roles):
    messages = [{role: who, text: said} for who, said in zip(roles, "sqta", strict=True)]
    line = {"conversation_id": "x", chat: messages} if chat else messages
    corpus = read_corpus(write_lines(tmp_path / "chats.txt", [line, line]))
    assert texts(corpus) == {"1": ["q", "a"], "2": ["q", "a"]}
    assert [each.kind for each in corpus.responders()] == ["model"]


def test_rs_table_of_turns_has_no_dialogue_called_na(tmp_path):
    (path := tmp_path / "turns.txt").write_text(
        '"dialogue" "speaker" "text"\n"1" 1 "Al:" "Say \\"NA\\" now"\n"2" 1 "bo" "NA"\n'
        '"3" 1 "al" NA\n"NA" NA NA NA\n'
    )
    assert texts(read_corpus(path, first_turn=2)) == {"1": ['Say "NA" now', "NA", ""]}
