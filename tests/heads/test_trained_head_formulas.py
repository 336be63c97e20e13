"""The heads that meta-train an encoder, and SOT, against their papers' equations."""

import pytest
import torch
from torch import nn
from torch.nn.functional import cosine_similarity, cross_entropy, normalize, one_hot

from fewfit.heads import HEADS, Support
from fewfit.heads.anil import ANIL
from fewfit.heads.deep_bdc import DeepBDC
from fewfit.heads.frn import FRN
from fewfit.heads.maml import MAML, FirstOrderMAML
from fewfit.heads.prototype import EuclideanPrototype
from fewfit.heads.relation_net import RelationNet
from fewfit.training.episodic import ThroughHead
from fewfit.training.settings import MetaTraining

LABELS, ANSWERS = torch.tensor([0, 0, 1, 1, 2, 2]), torch.tensor([2, 0, 1, 1])


def episode(*shape):
    torch.manual_seed(0)
    return torch.randn(10, *shape, dtype=torch.float64).split([6, 4])


def logits(head, support, queries):
    return head.score(head.fit(Support(support[None], LABELS[None], 3)), queries[None])[0]


def meta_loss(head, encoder, support, queries):
    objective = ThroughHead(encoder, MetaTraining(way=3, shot=2), head)
    base_labels = 7 - torch.cat([LABELS, ANSWERS])[None]
    inputs = objective.encode(torch.cat([support, queries]), base_labels)
    return objective.losses(inputs, base_labels)["loss"]


class OwnMaps(nn.Module):
    def feature_maps(self, images):
        return images


@pytest.mark.parametrize(("name", "temperature"), [("sot", 0.1), ("sot-centred", 0.2)])
def test_sot_is_ten_sinkhorn_steps_on_masked_cosine_costs_and_then_prototypes(name, temperature):
    support, queries = episode(5)
    rows = torch.cat([support, queries])
    rows = normalize(rows - rows.mean(0) * (name == "sot-centred"))
    log_plan = -(1 - rows @ rows.T).fill_diagonal_(1e3) / temperature
    for _ in range(10):
        log_plan = log_plan.log_softmax(1).log_softmax(0)
    embedded = (log_plan.exp() / log_plan.exp().max()).fill_diagonal_(1)
    means = embedded[:6].unflatten(0, (3, 2)).mean(1)
    expected = 10 * cosine_similarity(embedded[6:, None], means[None], dim=2)
    torch.testing.assert_close(logits(HEADS[name], support, queries), expected)


def test_protonet_minimises_the_loss_of_algorithm_1():
    (support, queries), encoder = episode(5), nn.Linear(5, 4).double()
    centres = encoder(support).unflatten(0, (3, 2)).mean(1)
    distances = (encoder(queries)[:, None] - centres).square().sum(2)
    expected = (distances[range(4), ANSWERS] + (-distances).logsumexp(1)).mean()
    torch.testing.assert_close(meta_loss(EuclideanPrototype(), encoder, support, queries), expected)


def network_loss(theta, images, labels, support):
    """A tanh layer of 2 × 3 weights, centring on the support and a length of 2, then a linear layer
    of 3 × 2 weights and 3 biases."""
    first, last, bias = theta.split([6, 6, 3])
    features, known = ((rows @ first.view(2, 3).T).tanh() for rows in (images, support))
    return cross_entropy(2 * normalize(features - known.mean(0)) @ last.view(3, 2).T + bias, labels)


@pytest.mark.parametrize("kind", [MAML, FirstOrderMAML, ANIL])
def test_the_meta_gradient_is_the_query_gradient_through_each_inner_steps_jacobian(kind):
    (support, queries), rate = episode(3), 0.4
    encoder = nn.Sequential(nn.Linear(3, 2, bias=False), nn.Tanh()).double()
    theta = torch.cat([encoder[0].weight.detach().flatten(), torch.zeros(9)])
    adapted = torch.arange(15) >= (6 if kind is ANIL else 0)
    jacobian = identity = torch.eye(15, dtype=torch.float64)
    slope = torch.func.grad(network_loss)
    curvature = torch.func.jacrev(slope)
    for _ in range(3):
        if kind is not FirstOrderMAML:
            step = rate * adapted[:, None] * curvature(theta, support, LABELS, support)
            jacobian = (identity - step) @ jacobian
        theta = theta - rate * adapted * slope(theta, support, LABELS, support)

    head = ANIL(3, rate, 2) if kind is ANIL else kind(encoder, 2, 3, rate, 2)
    loss = meta_loss(head, encoder, support, queries)
    loss.backward()
    torch.testing.assert_close(loss, network_loss(theta, queries, ANSWERS, support))
    expected = slope(theta, queries, ANSWERS, support) @ jacobian
    torch.testing.assert_close(encoder[0].weight.grad.flatten(), expected[:6])


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize("kind", [MAML, ANIL])
def test_the_default_steps_adapt_to_features_of_any_scale_and_mean(kind, scale):
    noise = torch.cat(episode(16))
    rows = scale * (30 + torch.randn(3, 16)[torch.cat([LABELS, ANSWERS])] + 0.3 * noise)
    found = logits(ANIL() if kind is ANIL else MAML(nn.Identity(), 16), *rows.split([6, 4]))
    assert (found.softmax(1)[range(4), ANSWERS] > 0.9).all()


def test_relationnet_regresses_the_relation_of_concatenated_maps_onto_matches():
    (support, queries), head = episode(4, 3, 5), RelationNet((4, 3, 5)).double().eval()
    classes = support.unflatten(0, (3, 2)).mean(1)
    pairs = torch.stack([torch.cat([own, query]) for query in queries for own in classes])
    relations = head.relation(pairs).sigmoid().view(4, 3)  # Eq. 1
    expected = (relations - one_hot(ANSWERS)).square().mean()  # Eq. 2
    torch.testing.assert_close(logits(head, support, queries).sigmoid(), relations)
    torch.testing.assert_close(meta_loss(head, OwnMaps(), support, queries), expected)


@pytest.mark.parametrize("channels", [None, 3])
def test_deepbdc_compares_double_centred_distances_between_channels(channels):
    (support, queries), head = episode(5, 2, 3), DeepBDC((5, 2, 3), channels).double().eval()

    def matrix(maps):
        observations = head.reduce(maps[None])[0].flatten(1)
        squared = (observations[:, None] - observations).square().sum(2)
        distances = (squared / (2 * 6) + 1e-5).sqrt()
        return distances - distances.mean(0) - distances.mean(1, keepdim=True) + distances.mean()

    prototypes = torch.stack([*map(matrix, support)]).unflatten(0, (3, 2)).mean(1)
    gaps = torch.stack([*map(matrix, queries)])[:, None] - prototypes
    torch.testing.assert_close(logits(head, support, queries), -gaps.triu().square().sum((2, 3)))


def test_frn_scores_the_error_of_a_ridge_reconstruction_from_each_classs_cells():
    (support, queries), head = episode(7, 2, 2), FRN(scale=3).double()
    nn.init.constant_(head.alpha, 0.3), nn.init.constant_(head.beta, -0.2)
    cells, errors = queries.flatten(2).mT, []
    for own in support.unflatten(0, (3, 2)):
        pool = own.flatten(2).mT.flatten(0, 1)  # [shot × cells, channels]
        ridge = 8 / 7 * head.alpha.exp() * torch.eye(8, dtype=torch.float64)
        rebuilt = head.beta.exp() * cells @ pool.T @ (pool @ pool.T + ridge).inverse() @ pool
        errors.append((cells - rebuilt).square().sum((1, 2)) / 4)
    torch.testing.assert_close(logits(head, support, queries), -3 * torch.stack(errors, 1))
