"""The annotator table's products against the plain formula, on batches from dense to very sparse."""

import pytest
import torch

from crowdbench import AnnotatorTable, Batch

pytestmark = pytest.mark.usefixtures("float64")
ITEMS, HEIGHT, WIDTH = 40, 18, 17
CROWDS = {"dense": (6, 200), "sparse": (60, 70), "more annotators than labels": (300, 70)}


@pytest.fixture(params=[(crowd, sparse) for crowd in CROWDS for sparse in (False, True)], ids=str)
def table_and_batch(request):
    """An annotator may label an item twice, and an item may have no label."""
    (annotators, count), sparse = CROWDS[request.param[0]], request.param[1]
    torch.manual_seed(0)
    columns = (torch.randint(size, (count,)) for size in (ITEMS, annotators, WIDTH))
    batch = Batch(torch.empty(ITEMS, 0), torch.arange(ITEMS), *columns, torch.arange(count))
    return AnnotatorTable(torch.randn(annotators, HEIGHT, WIDTH), sparse=sparse), batch


def assert_same(ours, plain, *leaves):
    torch.testing.assert_close(ours, plain)
    pull = torch.randn_like(plain)
    found, expected = (torch.autograd.grad(x, leaves, pull, retain_graph=True) for x in (ours, plain))
    torch.testing.assert_close([gradient.to_dense() for gradient in found], list(expected))


def test_products_and_columns(table_and_batch):
    table, batch = table_and_batch
    vectors = torch.randn(ITEMS, HEIGHT, requires_grad=True)
    ours, plain = table.matrices(batch).map(lambda held: held.softmax(2)), table.weight.softmax(2)
    products = torch.einsum("in,rnm->irm", vectors, plain)[batch.rows, batch.annotators]
    assert_same(ours.multiply(vectors), products, vectors, table.weight)
    assert_same(ours.columns(), plain[batch.annotators, :, batch.labels], table.weight)


def test_transform_takes_a_vector_for_each_annotation(table_and_batch):
    table, batch = table_and_batch
    vectors = torch.randn(len(batch.rows), HEIGHT, requires_grad=True)
    plain = torch.einsum("an,anm->am", vectors, table.weight[batch.annotators])
    assert_same(table.transform(vectors, batch.annotators), plain, vectors, table.weight)


def test_the_written_out_gradients_are_autograds(table_and_batch):
    table, batch = table_and_batch
    matrices, vectors = table.matrices(batch), torch.randn(ITEMS, HEIGHT, requires_grad=True)
    errors = torch.randn(len(batch.rows), WIDTH)
    in_vectors, in_matrices = matrices.gradients(errors)
    torch.testing.assert_close(
        (in_vectors(), in_matrices(vectors)),
        torch.autograd.grad(matrices.multiply(vectors), [vectors, matrices.held], errors),
    )


def test_the_gathered_product_has_second_derivatives():
    table, who = AnnotatorTable(torch.randn(3, 4, 2)), torch.tensor([2, 0, 2, 1, 2])
    vectors = torch.randn(5, 4, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda *_: table.transform(vectors, who), (vectors, table.weight))
