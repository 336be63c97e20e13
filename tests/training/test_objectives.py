import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from fewfit.backbones.loading import load_backbone
from fewfit.training.amet import AdaptiveMetaTransfer
from fewfit.training.batches import EpisodeBatches
from fewfit.training.devices import single_fabric
from fewfit.training.loop import train
from fewfit.training.met import MetaTransfer
from fewfit.training.optimizers import Muon
from fewfit.training.settings import Augmentation, MetaTraining, Pretraining, Schedule
from fewfit.training.stages import linear_weights, pretraining

WAY, SHOT, RATE = 3, 2, 0.5
ONE_PLAIN_STEP = Schedule(epochs=1, learning_rate=RATE, momentum=0)


def meta(**settings):
    return MetaTraining(way=WAY, shot=SHOT, **settings)


@pytest.fixture
def parts():
    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Linear(7, 9), nn.Tanh(), nn.Linear(9, 4))
    labels = torch.arange(5).repeat(6)
    batches = EpisodeBatches(
        torch.randn(30, 7), labels, way=WAY, shot=SHOT, query=4, episodes_per_epoch=1
    )
    return encoder, nn.Linear(4, 5), batches, single_fabric("cpu", mixed_precision=False)


@pytest.mark.parametrize("tau", [0.3, -0.1])
def test_one_amet_step_is_equations_13b_and_13c(parts, tau):
    encoder, head, batches, fabric = parts
    inputs, (labels,) = batches.batch(0, 0, fabric)
    features, count = encoder(inputs), WAY * SHOT
    classes = labels[:count].unique()
    prototypes = torch.stack([features[:count][labels[:count] == k].mean(0) for k in classes])
    cosines = functional.cosine_similarity(features[count:, None], prototypes[None], dim=2)
    few_shot = functional.cross_entropy(10 * cosines, torch.searchsorted(classes, labels[count:]))
    base = functional.cross_entropy(head(features[count:]), labels[count:])

    def slope(loss, weight):
        return torch.autograd.grad(loss, weight, retain_graph=True)[0]

    theta = [w - RATE * (slope(few_shot, w) - tau * slope(base, w)) for w in encoder.parameters()]
    phi = [w - RATE * slope(base, w) for w in head.parameters()]

    objective = AdaptiveMetaTransfer(encoder, meta(tau=tau), head)
    outcome = train(objective, batches, ONE_PLAIN_STEP, device=fabric)
    torch.testing.assert_close(list(encoder.parameters()), theta)
    torch.testing.assert_close(list(head.parameters()), phi)
    expected = {"loss": few_shot.item(), "adversarial_loss": base.item()}
    assert outcome.epochs[0].losses == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("tau", "same"), [(0, True), (0.1, False)])
def test_amet_moves_the_encoder_as_met_does_only_when_tau_is_zero(parts, tau, same):
    encoder, head, batches, fabric = parts
    twin = copy.deepcopy(encoder)
    schedule = Schedule(epochs=3, head_learning_rate=0.01, weight_decay=5e-4)
    adaptive = AdaptiveMetaTransfer(encoder, meta(tau=tau), head)
    train(adaptive, batches, schedule, device=fabric)
    train(MetaTransfer(twin, meta()), batches, schedule, device=fabric)
    assert all(map(torch.equal, encoder.parameters(), twin.parameters())) == same


def test_amet_as_released_has_a_new_adversary_on_the_episodes_labels_and_two_passes(parts):
    encoder, head, batches, fabric = parts
    encoder.insert(1, nn.BatchNorm1d(9))
    inputs, labels = batches.batch(0, 0, fabric)
    settings = meta(adversary_start="random", adversary_labels="episode", separate_passes=True)
    objective, count = AdaptiveMetaTransfer(encoder, settings, head), WAY * SHOT
    in_episode = (labels[0, count:, None] == labels[0, :count:SHOT]).long().argmax(1)
    expected = functional.cross_entropy(objective.head(encoder(inputs[count:])), in_episode)
    torch.testing.assert_close(objective(inputs, labels)["adversarial_loss"], expected)
    assert not torch.equal(objective.head.weight, head.weight)


def test_muon_turns_filters_by_its_rate_in_every_direction_and_keeps_their_norm():
    torch.manual_seed(0)
    filters = nn.Parameter(torch.randn(4, 20, 3, 3))
    before = filters.detach().clone()
    filters.grad = torch.randn_like(filters) * torch.tensor([1, 3, 10, 30]).view(4, 1, 1, 1)
    Muon([filters], {"lr": 0.01, "momentum": 0.9, "weight_decay": 0.1}).step()
    turns = torch.linalg.svdvals((filters - before).flatten(1)) / (before.norm() / 4**0.5)
    assert turns.tolist() == pytest.approx([0.01] * 4, rel=0.35)
    torch.testing.assert_close(filters.norm(), before.norm())


@pytest.mark.parametrize("learn", [True, False])
def test_the_scale_is_learnt_unless_fixed(parts, learn):
    encoder, _, batches, fabric = parts
    objective = MetaTransfer(encoder, meta(scale=1, learn_scale=learn))
    train(objective, batches, ONE_PLAIN_STEP, device=fabric)
    assert (objective.scale.item() != 1) == learn


def test_a_head_trained_on_standardised_features_folds_into_a_linear_layer(pictures):
    backbone = load_backbone("conv4", size=16, pretrained=False)
    settings = Pretraining(epochs=2, standardise=True)
    objective, batches = pretraining(backbone, *pictures, settings, Augmentation())
    train(objective, batches, settings, device="cpu")
    features = torch.rand(5, 64)
    folded = functional.linear(features, **linear_weights(objective.head))
    torch.testing.assert_close(folded, objective.head(features))
