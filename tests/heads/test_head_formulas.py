"""Each head against its formula, written the slow and literal way."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from torch.nn.functional import cosine_similarity, cross_entropy, normalize, one_hot
from torch.utils._python_dispatch import TorchDispatchMode

from fewfit.heads import HEADS, Support
from fewfit.heads.alpha_tim import AlphaTIM
from fewfit.heads.prototype import Prototype
from fewfit.heads.simpleshot import SimpleShot
from fewfit.heads.tim import TIM

LABELS = torch.tensor([0, 1, 2, 1, 2, 2, 2])


def episode(count=12, width=8):
    random = torch.Generator().manual_seed(1)
    rows = torch.randn(len(LABELS) + count, width, generator=random, dtype=torch.float64) + 0.5
    return rows[: len(LABELS)], rows[len(LABELS) :]


def logits(head, support, queries):
    return head.score(head.fit(Support(support[None], LABELS[None], 3)), queries[None])[0]


def means(rows):
    return torch.stack([rows[label == LABELS].mean(0) for label in range(3)])


def cosines(rows, centres):
    return cosine_similarity(rows[:, None], centres[None], dim=2)


class LargestTensor(TorchDispatchMode):
    values = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        if isinstance(result, torch.Tensor):
            self.values = max(self.values, result.numel())
        return result


@pytest.mark.parametrize("width", [8, 64], ids=["more samples than features", "fewer"])
def test_gscm_equals_the_literal_n_by_n_form_of_equations_14_to_21(width):
    support, queries = episode(width=width)
    embedded = normalize(torch.cat([support, queries]))  # Eq. 14
    transformed = embedded @ embedded.T  # Eq. 16 to 20
    expected = cosines(transformed[len(LABELS) :], means(transformed[: len(LABELS)]))  # Eq. 21
    assert transformed.shape == (19, 19)
    torch.testing.assert_close(logits(HEADS["gscm"], support, queries), 10 * expected)


@pytest.mark.parametrize("count", [500, 5_000, 50_000])
def test_gscm_makes_no_tensor_larger_than_the_features_of_its_episode(count):
    support, queries = episode(count)
    with LargestTensor() as largest:
        logits(HEADS["gscm"], support, queries)
    assert largest.values == support.numel() + queries.numel()


@pytest.mark.parametrize("count", [12, 1100], ids=["whole", "in chunks"])
def test_softmax_gscm_compares_roots_of_softmaxed_gram_rows(count):
    support, queries = episode(count)
    embedded = normalize(torch.cat([support, queries]))
    rows = (10 * embedded @ embedded.T).softmax(1).sqrt()
    expected = 10 * cosines(rows[len(LABELS) :], means(rows[: len(LABELS)]))
    torch.testing.assert_close(logits(HEADS["gscm-softmax"], support, queries), expected)


def test_prototypes_are_class_means_compared_by_cosine_or_distance():
    support, queries = episode()
    by_cosine = 10 * cosines(queries, means(support))
    by_distance = -(torch.cdist(queries, means(support)) ** 2)
    torch.testing.assert_close(logits(HEADS["prototype"], support, queries), by_cosine)
    torch.testing.assert_close(logits(HEADS["euclidean"], support, queries), by_distance)


def test_gradients_reach_the_support_the_queries_and_the_prototypes_scale():
    inputs = [*episode(2, 3), torch.tensor(10.0, dtype=torch.float64)]
    assert torch.autograd.gradcheck(
        lambda support, queries, scale: logits(Prototype(scale), support, queries),
        [tensor.clone().requires_grad_() for tensor in inputs],
    )


def test_simpleshot_centres_on_the_base_mean_before_it_normalises():
    support, queries = episode()
    centre = torch.linspace(0, 1, 8, dtype=torch.float64)
    expected = 10 * cosines(queries - centre, means(normalize(support - centre)))
    torch.testing.assert_close(logits(SimpleShot(centre), support, queries), expected)


def test_matching_gives_each_class_its_mean_attention():
    support, queries = episode()
    votes = means(cosines(queries, support).softmax(1).T).T
    found = logits(HEADS["matching"], support, queries).softmax(1)
    torch.testing.assert_close(found, votes / votes.sum(1, keepdim=True))


def test_ridge_and_logistic_agree_with_scikit_learn():
    support, queries = episode()
    known, unknown = normalize(support).numpy(), normalize(queries).numpy()
    weights = (7 / 3 / LABELS.bincount()[LABELS]).numpy()
    ridge = Ridge(fit_intercept=False).fit(known, one_hot(LABELS).numpy(), weights)
    logistic = LogisticRegression(tol=1e-10).fit(known, LABELS.numpy(), weights)
    found = logits(HEADS["ridge"], support, queries)
    np.testing.assert_allclose(found, 10 * ridge.predict(unknown), atol=1e-5)
    found = logits(HEADS["logistic"], support, queries).softmax(1)
    np.testing.assert_allclose(found, logistic.predict_proba(unknown), atol=1e-5)


def test_soft_k_means_moves_each_mean_toward_the_queries_that_lean_to_it():
    support, queries = episode()
    rows = torch.cat([support, queries])
    rows = normalize(rows - rows.mean(0))
    centres = means(rows[:7])
    for _ in range(31):
        shares = (-5 * torch.cdist(rows[7:], centres) ** 2).softmax(1)
        members = torch.cat([one_hot(LABELS), shares])
        centres = members.T @ rows / members.sum(0)[:, None]
    torch.testing.assert_close(logits(HEADS["soft-kmeans"], support, queries).softmax(1), shares)


def rectified(support, queries):
    support, queries = normalize(support), normalize(queries)
    rows = torch.cat([support, queries + support.mean(0) - queries.mean(0)])
    similarity = cosines(rows, means(support))
    weights = one_hot(torch.cat([LABELS, similarity[7:].argmax(1)])) * similarity.exp()
    return weights.T @ rows / weights.sum(0)[:, None]


def test_bd_cspn_rectifies_the_means_with_shifted_queries():
    support, queries = episode()
    expected = 10 * cosines(queries, rectified(support, queries))
    torch.testing.assert_close(logits(HEADS["bd-cspn"], support, queries), expected)


@pytest.mark.parametrize("count", [12, 1100], ids=["whole", "in chunks"])
def test_laplacianshot_adds_the_votes_of_each_querys_two_neighbours(count):
    support, queries = episode(count)
    rows = normalize(queries)
    cost = torch.cdist(rows, rectified(support, queries)) ** 2
    neighbours = torch.cdist(rows, rows).topk(3, largest=False).indices[:, 1:]
    shares = (-cost).softmax(1)
    for _ in range(20):
        shares = (0.7 * shares[neighbours].sum(1) - cost).softmax(1)
    torch.testing.assert_close(logits(HEADS["laplacianshot"], support, queries).softmax(1), shares)


def shannon(shares):
    return -(shares * shares.log()).sum(-1)


@pytest.mark.parametrize(
    ("head", "entropy"),
    [
        (TIM(steps=20, rate=1e-3), shannon),
        (TIM(steps=20, rate=1e-3, cosine=True), shannon),
        (AlphaTIM(steps=20, rate=1e-3, alpha=3), lambda shares: (1 - (shares**3).sum(-1)) / 2),
    ],
    ids=["tim", "cosine", "alpha"],
)
def test_tim_follows_autograd_and_adam_on_its_loss(head, entropy):
    support, queries = map(normalize, episode())
    weights = means(support).requires_grad_()
    adam = torch.optim.Adam([weights], lr=head.rate)

    def scores(rows):
        return 15 * (
            cosines(rows, weights) if head.cosine else -(torch.cdist(rows, weights) ** 2) / 2
        )

    for _ in range(head.steps):
        shares = scores(queries).softmax(1)
        loss = head.support_weight * cross_entropy(scores(support), LABELS)
        loss += head.conditional_weight * entropy(shares).mean() - entropy(shares.mean(0))
        adam.zero_grad()
        loss.backward()
        adam.step()
    found = logits(head, support, queries).softmax(1)
    torch.testing.assert_close(found, scores(queries).softmax(1), atol=1e-6, rtol=0)


def test_pt_map_moves_the_means_by_fully_converged_transport_plans():
    support, queries = (rows.abs() for rows in episode(30))
    powered = [normalize((rows + 1e-6).sqrt()) for rows in (support, queries)]
    rows = torch.cat([normalize(part - part.mean(0)) for part in powered])
    centres = means(rows[:7])
    for _ in range(21):
        plan = (-10 * torch.cdist(rows[7:], centres) ** 2).exp()
        for _ in range(300):
            plan = normalize(10 * normalize(plan, p=1, dim=0), p=1, dim=1)
        members = torch.cat([one_hot(LABELS), plan])
        centres = centres + 0.2 * (members.T @ rows / members.sum(0)[:, None] - centres)
    found = logits(HEADS["pt-map"], support, queries).softmax(1)
    torch.testing.assert_close(found, plan, atol=0.01, rtol=0)


def test_pt_map_gives_every_class_an_equal_share_of_the_queries():
    shares = logits(HEADS["pt-map"], *episode(30)).softmax(1).sum(0)
    np.testing.assert_allclose(shares, 10, atol=0.01)
