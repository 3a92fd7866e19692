"""What a module is given, and what is made of what it returns, with no job around it."""

import copy
import functools
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import shoal
from shoal.torch import PAD, Embedding, EmbeddingBag, make_model
from tests.python.pytorch.helpers import BATCH, FEATURES


class Net(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.forward = types.MethodType(forward, self)
        for name, part in parts.items():
            setattr(self, name, part)


def from_entry_point(name, args=None, **settings):
    entry_point = shoal.EntryPoint(name, args or {})
    return make_model(
        shoal.ModelSettings(
            ids=FEATURES, numeric_names=["a", "b"], entry_point=entry_point, **settings
        )
    )


@pytest.fixture
def build(monkeypatch):
    def build(net, loss=None, **settings):
        module = types.SimpleNamespace(build=lambda inputs: (net, loss or nn.MSELoss()))
        monkeypatch.setitem(sys.modules, "under_test", module)
        return from_entry_point("under_test:build", **settings)

    return build


def step(model, batch=BATCH):
    """Gives the scores, the loss, and by key the gradient of the first table's last column.

    A row holds its key, and a sixteenth more in each further column.
    """
    layout = model.declare()
    distinct = [
        np.unique(model.uses(batch, t), return_inverse=True) for t in range(len(layout.tables))
    ]
    widths = [sum(weights.size for weights in table.row) for table in layout.tables]
    rows = [
        (keys[:, None] + np.arange(width) / 16).astype(np.float32)
        for (keys, _), width in zip(distinct, widths, strict=True)
    ]
    dense = np.concatenate([np.empty(0, np.float32), *(one.values for one in layout.dense)])
    weights = shoal.Parameters(rows, dense, [used for _, used in distinct], {})
    gradient = shoal.Parameters([np.zeros_like(r) for r in rows], np.zeros_like(dense), [], {})
    loss = model.differentiate(batch, weights, 1, gradient)
    by_key = dict(zip(distinct[0][0].tolist(), gradient.tables[0][:, -1].tolist(), strict=True))
    return model.score(batch, weights).tolist(), loss, by_key


def by_user(**table):
    return Net(lambda net, batch: net.rows(batch.id("user")), rows=Embedding(1, **table))


def test_a_batch_has_each_feature_in_its_own_shape(build):
    kept = []

    def forward(net, batch):
        kept.append(batch)
        return net.rows(batch.id("user"))

    step(build(Net(forward, rows=Embedding(1))))
    batch = kept[-1]
    assert batch.numeric("b").tolist() == [2, 4]
    assert batch.id("user").tolist() == [11, 12]
    assert batch.sequence("seen").tolist() == [[21, 22, PAD], [PAD] * 3]
    assert [part.tolist() for part in batch.bag("tags")] == [[31, 32, 31], [0, 2], [0.5, 0.5, 1]]
    with pytest.raises(ValueError, match=r"pool them with batch.bag\('tags'\)"):
        batch.ids  # noqa: B018
    with pytest.raises(KeyError, match="no id feature 'usr'; did you mean 'user'"):
        batch.id("usr")


def test_a_table_fetches_only_what_it_looks_up_and_sums_the_gradients_of_its_calls(build):
    def forward(net, batch):
        user = batch.id("user")
        return net.rows(user).mul_(2) + net.rows(user) + net.rows(batch.sequence("seen")).sum(1)

    net = Net(forward, rows=Embedding(1))
    scores, _, gradient = step(build(net, lambda scores, labels: scores))
    assert scores == [3 * 11 + 21 + 22, 3 * 12]
    assert gradient == {11: 3, 12: 3, 21: 1, 22: 1}


def test_a_module_may_compute_in_bfloat16(build):
    def forward(net, batch):
        with torch.autocast("cpu", torch.bfloat16):
            return net.scale(net.rows(batch.id("user")))

    net = Net(forward, rows=Embedding(1), scale=nn.Linear(1, 1, bias=False))
    nn.init.constant_(net.scale.weight, 2.001)  # In bfloat16 that is 2.
    scores, _, gradient = step(build(net, lambda scores, labels: scores))
    assert scores == [22, 24]
    assert gradient == {11: 2, 12: 2}


def test_layers_of_the_same_features_share_a_table(build):
    def forward(net, batch):
        user = batch.id("user")
        return (
            net.wide(user)[:, 8] + 2 * net.bias(user)[:, 0] + 0 * net.tags(*batch.bag("tags"))[:, 0]
        )

    net = Net(forward, wide=Embedding(9), tags=EmbeddingBag(1), bias=Embedding(1))
    model = build(net, lambda scores, labels: scores)
    names = [f"{table.name}/{one.name}" for table in model.declare().tables for one in table.row]
    assert names == ["wide/weight", "wide/bias", "tags/weight"]
    scores, _, gradient = step(model)
    assert scores == [3 * key + 8 / 16 + 2 * 9 / 16 for key in (11, 12)]
    assert gradient == {11: 2, 12: 2}


@pytest.mark.parametrize(
    ("mode", "lists", "scores"),
    [
        ("sum", lambda batch: batch.bag("tags"), [31.5, 31]),
        ("max", lambda batch: batch.bag("tags")[:2], [32, 31]),
        ("mean", lambda batch: [batch.sequence("seen")], [21.5, 0]),
    ],
)
def test_bags_pool_without_the_padding(build, mode, lists, scores):
    net = Net(lambda net, batch: net.rows(*lists(batch)), rows=EmbeddingBag(1, mode))
    assert step(build(net))[0] == scores


def test_a_feature_that_the_trial_cannot_see_must_be_named(build):
    def forward(net, batch):
        return net.rows(batch.id("user") if len(batch) == 2 else batch.sequence("seen")[:, 0])

    with pytest.raises(LookupError, match=r"the layer 'rows' .* features=\[...\]"):
        step(build(Net(forward, rows=Embedding(1))))
    assert step(build(Net(forward, rows=Embedding(1, features=["user"]))))[0] == [11, 12]


@pytest.mark.parametrize(
    "loss",
    [
        nn.MSELoss(),
        nn.MSELoss(reduction="sum"),
        nn.MSELoss(reduction="none"),
        nn.functional.mse_loss,
        functools.partial(nn.functional.mse_loss, reduction="sum"),
    ],
)
def test_every_reduction_gives_the_sum(build, loss):
    assert step(build(by_user(), loss))[1:] == (10**2 + 12**2, {11: 20, 12: 24})


def test_records_are_weighed_by_a_loss_for_each(build):
    batch = shoal.Batch(**{**vars(BATCH), "weights": [2, 0]})
    assert step(build(by_user(), nn.MSELoss(reduction="none")), batch)[1:] == (200, {11: 40, 12: 0})
    assert step(build(by_user()), batch)[1:] == (200, {11: 40, 12: 0})
    with pytest.raises(shoal.Error, match="need a loss for each record"):
        step(build(by_user(), nn.functional.mse_loss), batch)


def test_classes_are_numbers_and_lazy_layers_get_their_shapes(build):
    def forward(net, batch):
        return net.head(net.rows(batch.id("user")) * 0)

    net = Net(forward, rows=Embedding(1), head=nn.LazyLinear(3, bias=False))
    model = build(net, nn.CrossEntropyLoss(), objective=shoal.Objective("multiclass", 3))
    assert [(one.name, one.shape) for one in model.declare().dense] == [("head.weight", [3, 1])]
    assert step(model)[1] == pytest.approx(2 * np.log(3))


def test_randomness_follows_the_batchs_seed(build):
    net = Net(lambda net, batch: net.rows(batch.id("user")) * torch.rand(1), rows=Embedding(1))
    model = build(net)
    losses = [step(model, shoal.Batch(**{**vars(BATCH), "seed": seed}))[1] for seed in (1, 2, 1)]
    assert losses[0] == losses[2] != losses[1]


def test_a_frozen_layer_gets_no_gradient(build):
    net = Net(lambda net, batch: net.rows(batch.id("user")) * net.k, rows=Embedding(1), k=scale())
    net.rows.requires_grad_(False)
    assert step(build(net))[2] == {11: 0, 12: 0}


def scale():
    return nn.Parameter(torch.ones(1))


def test_an_empty_history_can_be_attended_to(build):
    def forward(net, batch):
        seen = net.rows(history := batch.sequence("seen"))
        return net.attend(seen, seen, seen, history == PAD, need_weights=False)[0].sum((1, 2))

    attend = nn.MultiheadAttention(2, 2, batch_first=True)
    assert np.isfinite(step(build(Net(forward, rows=Embedding(2), attend=attend)))[0]).all()


def test_a_batch_of_one_record_is_normalized_by_the_running_statistics(build):
    net = Net(
        lambda net, b: net.norm(net.rows(b.id("user"))), rows=Embedding(1), norm=nn.BatchNorm1d(1)
    )
    lone = shoal.Batch(labels=[1], numerics=[[1, 2]], keys=[11], ends=[1, 1, 1])
    assert step(build(net), lone)[1] == pytest.approx(10**2, rel=1e-4)


def test_first_values_owe_nothing_to_the_trial_or_to_being_imported_first(tmp_path, monkeypatch):
    (tmp_path / "seeding.py").write_text("""
import torch
torch.manual_seed(42)

class Net(torch.nn.Linear):
    def forward(self, batch):
        self.bias.data += 1
        return super().forward(batch.numerics)

def build(inputs):
    return Net(2, 1), torch.nn.MSELoss()
""")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    torch.manual_seed(5)
    wanted = [one.flatten().tolist() for one in nn.Linear(2, 1).parameters()]
    for _ in range(2):
        dense = from_entry_point(f"{tmp_path}/seeding.py:build", seed=5).declare().dense
        assert [one.values.tolist() for one in dense] == wanted


def test_under_lag_the_gradient_of_any_loss_is_centred(build):
    objective = shoal.Objective("regression")
    model = build(by_user(), nn.L1Loss(), objective=objective)
    scores, loss, plain = step(model)
    assert plain == {11: 1, 12: 1}

    lagging = copy.copy(BATCH)
    lagging.lag = 15
    centred = objective.centre(lagging, scores, [1, 1])
    assert 0 <= centred.sum() < 1
    assert step(model, lagging) == (scores, loss, dict(zip(plain, centred, strict=True)))
    assert objective.centre(BATCH, scores, [1, 1]).tolist() == [1, 1]
    with pytest.raises(shoal.InvalidError, match="the slopes have the shape"):
        objective.centre(lagging, scores, [1])


def test_threads_do_not_disturb_dropout_that_the_backward_pass_repeats(build):
    def forward(net, batch):
        rows = net.rows(batch.id("user")).expand(-1, 5000)
        return checkpoint(nn.functional.dropout, rows, use_reentrant=False).mean(1)

    models = [build(Net(forward, rows=Embedding(1))) for _ in range(2)]
    alone = step(models[0])
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(lambda model: all(step(model) == alone for _ in range(40)), models))


@pytest.mark.parametrize(
    ("net", "phrase"),
    [
        (Net(lambda net, batch: batch.numerics), r"returned \[4, 2\] .* shaped \[4\]"),
        (Net(lambda net, batch: None), "returned NoneType"),
        (
            Net(lambda net, batch: net.rows(batch.id("user") + 1), rows=Embedding(1)),
            "Keys cannot be computed",
        ),
        (Net(lambda net, batch: net.rows(batch.numerics), rows=Embedding(1)), "int64 keys"),
        (Net(lambda net, batch: Embedding(1)(batch.id("user"))), "one of that module's submodules"),
        (
            Net(lambda net, batch: net.rows(batch.id("user")), rows=nn.Embedding(9, 1)),
            "looked up in a shoal.torch.Embedding",
        ),
        (by_user(features=["usr"]), "did you mean 'user'"),
        (
            Net(lambda net, batch: batch.numeric("a"), salt=nn.Buffer(torch.tensor(2**40 + 1))),
            "salt is torch.int64 with values that float32 cannot hold",
        ),
    ],
)
def test_a_mistake_in_the_module_is_named_before_training(build, net, phrase):
    with pytest.raises(Exception, match=phrase):
        build(net)


@pytest.mark.parametrize(
    ("name", "args", "phrase"),
    [
        ("modle.py:build", {}, "there is no file .*/modle.py; a relative path starts at"),
        ("model.py:biuld", {}, "no function 'biuld'; did you mean 'build'"),
        ("no_package.model:build", {}, "no module 'no_package.model' .* PYTHONPATH"),
        ("model.py:build", {"dims": 1}, "spec.model.torch.args: .* argument 'dims'"),
        ("model.py:build", {"dim": 1}, "must return a module and its loss, .* returned int"),
        ("needy:build", {}, "^No module named 'not_installed'"),
    ],
)
def test_a_bad_entry_point_says_what_to_fix(tmp_path, monkeypatch, name, args, phrase):
    (tmp_path / "model.py").write_text("def build(inputs, dim=0): return dim")
    (tmp_path / "needy.py").write_text("import not_installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with pytest.raises((shoal.Error, ModuleNotFoundError), match=phrase):
        from_entry_point(name, args)
