import gzip
import json

import numpy as np
import pytest

from agents.reader import network
from agents.reader.english import Vocabulary
from agents.reader.labels import Act, Kind
from agents.reader.reader import Reader
from agents.reader.training import examples
from tests.benchmarks.languages import HELD_OUT


def test_every_example_has_labels_that_the_reader_knows():
    assert len(list(examples.written(HELD_OUT.parent.glob("examples/*/*.txt")))) > 25_000


def test_a_file_saved_on_windows_reads_the_same_and_a_wrong_label_is_placed(tmp_path):
    clean, saved = tmp_path / "clean.txt", tmp_path / "saved.txt"
    clean.write_text("[done:refund]\nIt is refunded.\n")
    saved.write_bytes("\ufeff[done:refund] \r\n\r\nIt is refunded.".encode())
    assert list(examples.written([saved])) == list(examples.written([clean]))
    clean.write_text("[nothing]\nHello.\n[done:teleport]\nYou are on Mars.\n")
    with pytest.raises(ValueError, match=r"line 3: 'teleport'"):
        list(examples.written([clean]))


def test_a_held_out_service_keeps_its_whole_dialogue_out_and_a_task_all_its_runs(tmp_path):
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "find_bus"}}]}
    with gzip.open(path := tmp_path / "runs.jsonl.gz", "wt") as file:
        file.writelines(json.dumps({"id": f"sgd/{n}", "messages": [call]}) + "\n" for n in range(20))
    assert all(map(examples.is_held_out, examples.runs_in(path)))
    by_task = [{examples.is_held_out({"id": f"{by}/retail/{task}/0"}) for by in "abc"} for task in range(30)]
    assert set(map(frozenset, by_task)) == {frozenset([True]), frozenset([False])}


def test_one_seed_gives_one_set_of_weights_which_numpy_reads_as_pytorch_trained_them(tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    from agents.reader.training.fitting import fit

    (tmp_path / "few.txt").write_text("[did:refund]\nwe refunded you\n[nothing]\nshall we refund you\n")
    few = list(examples.written([tmp_path / "few.txt"]))
    vocabulary, texts = Vocabulary(["we", "you"], np.eye(2, dtype=np.float32)), [it.sentence for it in few]
    tokens = dict(zip(texts, vocabulary.tokens(texts), strict=True))
    first, second = (fit(lambda _: few * 32, tokens, epochs=150, seed=3) for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in first)
    network.save(tmp_path / "few.npz", first)
    claim, nothing = Reader(network.Network(tmp_path / "few.npz"), vocabulary.tokens).read(texts)
    assert (claim[0].kind, claim[0].act, nothing) == (Kind.DID, Act.REFUND, ())
