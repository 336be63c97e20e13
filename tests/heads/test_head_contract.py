"""What every head must do."""

import copy
from dataclasses import dataclass, replace
from functools import cache

import pytest
import torch
from torch import nn

from fewfit.errors import InputError
from fewfit.heads import HEAD_CLASSES, HEADS, Head, Support, get_head
from fewfit.heads.lookup import construct, find_class
from fewfit.heads.protocol import what_it_reads
from fewfit.heads.tim import TIM

SHAPES = {"features": (16,), "maps": (8, 2, 1), "images": (1, 4, 4)}
every_head = pytest.mark.parametrize("head", HEAD_CLASSES, indirect=True)


@pytest.fixture
def head(request):
    found = HEADS.get(request.param)
    if isinstance(found, TIM):
        return replace(found, steps=30, rate=1e-3)
    return found or Reshaped(request.param)


@dataclass
class Reshaped:
    """A meta-trained head, given each row of 16 values as the maps or image that it reads."""

    name: str

    @property
    def transductive(self):
        return self._like(torch.empty(0)).transductive

    def fit(self, support):
        head = self._like(support.features)
        return head, head.fit(support.with_features(self._shaped(head, support.features)))

    def score(self, state, queries):
        return state[0].score(state[1], self._shaped(state[0], queries))

    def _shaped(self, head, rows):
        return rows.unflatten(2, SHAPES[what_it_reads(head)])

    def _like(self, rows):
        head, encoder = copy.deepcopy(built(self.name))
        encoder.to(rows)
        return head.to(rows) if isinstance(head, nn.Module) else head


@cache
@torch.enable_grad()
def built(name):
    torch.manual_seed(0)
    kind, encoder = find_class(HEAD_CLASSES[name]), nn.Sequential(nn.Flatten(), nn.Linear(16, 16))
    shape = SHAPES[what_it_reads(kind)]
    nn.init.eye_(encoder[1].weight)
    offers = {"encoder": lambda: encoder, "width": lambda: 16, "shape": lambda: shape}
    head = construct(kind, offers, {"rate": 1.0} if hasattr(kind, "rate") else {})
    if getattr(head, "needs_training", False):
        support, queries, answers = clusters()
        support = support.with_features(support.features.float().unflatten(2, shape))
        optimizer = torch.optim.Adam(head.parameters(), 3e-3)
        for _ in range(60):
            logits = head.score(head.fit(support), queries.float().unflatten(2, shape))
            head.loss(logits.flatten(0, 1), answers.repeat(3)).backward()
            optimizer.step(), optimizer.zero_grad()
    return head.eval() if isinstance(head, nn.Module) else head, encoder


def clusters(shots=(3, 3, 3), query=4, width=16, noise=0.1, episodes=3):
    """A support, queries and their labels, from well separated non-negative classes."""
    random, way = torch.Generator().manual_seed(0), len(shots)
    centres = torch.rand(episodes, way, width, generator=random, dtype=torch.float64) ** 3
    labels = torch.arange(way).repeat_interleave(torch.tensor(shots))
    answers = torch.arange(way).repeat(query)

    def around(classes):
        rows = centres[:, classes]
        return rows + noise * torch.rand(rows.shape, generator=random, dtype=torch.float64)

    return Support(around(labels), labels.expand(episodes, -1), way), around(answers), answers


def probabilities(head, support, queries):
    return head.score(head.fit(support), queries).softmax(-1)


@every_head
@pytest.mark.parametrize("shots", [(1, 1, 1), (1, 8, 2)])
def test_a_head_separates_easy_classes_at_equal_or_unequal_shots(head, shots):
    support, queries, answers = clusters(shots)
    with torch.no_grad() if isinstance(head, Reshaped) else torch.inference_mode():
        found = probabilities(
            head, support.with_features(support.features.float()), queries.float()
        )
    assert isinstance(head, Head)
    assert found.shape == (3, 12, 3)
    assert (found.argmax(-1) == answers).all()


@every_head
def test_episodes_in_a_batch_do_not_affect_each_other(head):
    support, queries, _ = clusters(noise=1)
    alone = probabilities(
        head, Support(support.features[1:2], support.labels[1:2], 3), queries[1:2]
    )
    torch.testing.assert_close(probabilities(head, support, queries)[1:2], alone)


@every_head
def test_the_order_of_images_and_classes_does_not_matter(head):
    support, queries, _ = clusters(noise=1)
    turned = Support(support.features.flip(1), (support.labels.flip(1) + 1) % 3, 3)
    found = probabilities(head, turned, queries.flip(1)).flip(1).roll(-1, dims=2)
    torch.testing.assert_close(found, probabilities(head, support, queries))


@every_head
def test_a_head_is_transductive_exactly_when_other_queries_change_a_score(head):
    support, queries, _ = clusters(noise=1)
    among_all = probabilities(head, support, queries)[:, :2]
    by_themselves = probabilities(head, support, queries[:, :2])
    assert head.transductive != torch.allclose(among_all, by_themselves, rtol=0, atol=1e-9)


@every_head
def test_scoring_changes_neither_the_state_nor_the_features(head):
    support, queries, _ = clusters(noise=1)
    state = head.fit(support)
    first = head.score(state, queries)
    head.score(state, queries[:, :5] + 1)
    assert torch.equal(head.score(state, queries), first)
    fresh_support, fresh_queries, _ = clusters(noise=1)
    assert torch.equal(support.features, fresh_support.features)
    assert torch.equal(queries, fresh_queries)


@every_head
def test_blank_features_and_a_lone_query_give_finite_scores(head):
    support, queries, _ = clusters()
    features, lone = support.features.float(), queries[:, :1].float()
    for rows, query in [(features * 0, lone * 0), (features * 1000, lone * -1000)]:
        assert head.score(head.fit(support.with_features(rows)), query).isfinite().all()


@every_head
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_gives_the_scores_of_the_processor(head):
    support, queries, _ = clusters(noise=1)
    moved = Support(support.features.cuda(), support.labels.cuda(), 3)
    found = probabilities(head, moved, queries.cuda()).cpu()
    torch.testing.assert_close(found, probabilities(head, support, queries))


def test_names_are_matched_loosely_and_an_unknown_one_lists_the_rest():
    assert get_head("PT_MAP") is get_head("ptmap") is HEADS["pt-map"]
    with pytest.raises(InputError, match=r"'nearest'.*prototype"):
        get_head("nearest")


@pytest.mark.parametrize("name", ["prototype", "euclidean"])
def test_prototypes_give_the_same_scores_on_numpy(name):
    (support, queries, _), head = clusters((1, 8, 2), noise=1), HEADS[name]
    arrays = Support(support.features.numpy(), support.labels.numpy(), 3)
    found = torch.from_numpy(head.score(head.fit(arrays), queries.numpy()))
    torch.testing.assert_close(found, head.score(head.fit(support), queries))
