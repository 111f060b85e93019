import gc
import sys
import tempfile
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import torch
import transformers
from torch import nn
from torch.nn import functional

import backplane
from host_test import HostTest, write_entry_point


def setUpModule():
    global site
    site = tempfile.TemporaryDirectory()
    write_entry_point(Path(site.name))
    sys.path.append(site.name)


def tearDownModule():
    site.cleanup()


@torch.library.custom_op("example::reverse", mutates_args=())
def reverse(x: torch.Tensor) -> torch.Tensor:
    return x.flip(-1)


reverse.register_fake(torch.empty_like)


def block():
    layers = (
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )
    return nn.Sequential(*layers, nn.Linear(8, 4)).eval()


class Compiling(HostTest):
    def setUp(self):
        torch._dynamo.reset()
        torch.manual_seed(0)
        self.enterContext(torch.no_grad())
        self.caught = self.enterContext(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")
        self.runs = self.spy("run_tensors")
        self.expected_warnings = []

    def tearDown(self):
        told = [str(each.message) for each in self.caught if each.category is backplane.FallbackWarning]
        self.assertEqual(len(told), len(self.expected_warnings), told)
        for message, pattern in zip(told, self.expected_warnings, strict=True):
            self.assertRegex(message, pattern)

    def spy(self, name):
        method = getattr(backplane.Session, name)
        return self.enterContext(
            mock.patch.object(backplane.Session, name, autospec=True, side_effect=method)
        )

    def sessions(self):
        return {call.args[0] for call in self.runs.call_args_list}

    def assert_same(self, compiled, eager, *arguments, **keywords):
        torch.testing.assert_close(
            compiled(*arguments, **keywords), eager(*arguments, **keywords), rtol=1e-4, atol=1e-5
        )

    def test_one_session_with_the_weights_as_constants_serves_all_sizes(self):
        model = block()
        compiled = torch.compile(model, backend="backplane", dynamic=True)
        for shape in (2, 3, 9, 12), (5, 3, 16, 7), (4, 3, 8, 8):
            self.assert_same(compiled, model, torch.randn(shape))
        (session,) = self.sessions()
        self.assertEqual(len(session.get_inputs()), 1)

    def test_bert_takes_any_batch_and_length(self):
        config = transformers.BertConfig(
            vocab_size=99, hidden_size=32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=64
        )
        model = transformers.BertModel(config).eval()
        compiled = torch.compile(model, backend="backplane")
        for batch, length in (2, 9), (3, 14), (4, 5), (5, 21):
            mask = torch.ones(batch, length, dtype=torch.long)
            mask[0, -2:] = 0
            self.assert_same(
                compiled,
                model,
                input_ids=torch.randint(99, (batch, length)),
                attention_mask=mask,
                return_dict=False,
            )
        self.assertEqual(len(self.sessions()), 2)

    def test_changed_weights_and_other_modules_get_their_own_answers(self):
        model, other, x = block(), block(), torch.randn(2, 3, 8, 8)
        compiled = torch.compile(model, backend="backplane")
        changes = [
            lambda: None,
            lambda: model.load_state_dict(block().state_dict()),
            lambda: model[5].weight.data.mul_(2),
            lambda: (model.train()(x), model.eval()),
            lambda: model[0].weight[-1, -1].add_(1),
        ]
        for change in changes:
            change()
            for _ in range(3):
                self.assert_same(compiled, model, x)
        self.assert_same(torch.compile(other, backend="backplane"), other, x)
        self.assertEqual(len(self.sessions()), len(changes) + 1)

    def test_a_weight_that_keeps_changing_becomes_an_input(self):
        model, x = nn.Linear(4, 4), torch.randn(2, 4)
        compiled = torch.compile(model, backend="backplane")
        for _ in range(6):
            model.bias.add_(1)
            self.assert_same(compiled, model, x)
        self.assertEqual(len(self.sessions()), 2)

    def test_a_modules_session_ends_with_it(self):
        model = nn.Linear(4, 4)
        torch.compile(nn.Linear(4, 4), backend="backplane")(torch.randn(2, 4))
        self.runs.reset_mock()
        torch.compile(model, backend="backplane")(torch.randn(2, 4))
        session = weakref.ref(self.sessions().pop())
        self.runs.reset_mock()
        del model
        gc.collect()
        self.assertIsNone(session())

    def test_results_have_the_strides_and_the_sharing_that_pytorch_gives(self):
        def function(x):
            y = x.t() + 1
            y.mul_(2)
            return y, y[0], x.view(-1), *y.max(0)

        x = torch.randn(3, 4)
        results, expected = torch.compile(function, backend="backplane")(x), function(x)
        torch.testing.assert_close(results, expected, check_stride=True)
        self.assertEqual(
            (results[1].data_ptr(), results[2].data_ptr()), (results[0].data_ptr(), x.data_ptr())
        )
        self.assertGreaterEqual(self.runs.call_count, 1)

    def test_numbers_among_the_arguments_may_vary(self):
        def function(x, count, scale):
            return x[:count] * scale + count, x.shape[0] * 2

        compiled = torch.compile(function, backend="backplane", dynamic=True)
        for length, count, scale in (9, 3, 0.5), (12, 5, 0.5), (7, 4, 1.5), (4, 6, 1.5):
            self.assert_same(compiled, function, torch.randn(length), count, scale)
        self.assertGreaterEqual(self.runs.call_count, 4)

    def test_other_element_types_and_inference_mode(self):
        def function(x, i):
            return x * 2, i + 1, x > 0

        with torch.inference_mode():
            for dtype in torch.bfloat16, torch.float16, torch.float64:
                self.assert_same(
                    torch.compile(function, backend="backplane"),
                    function,
                    torch.randn(4, 2).to(dtype).t(),
                    torch.tensor(3),
                )
            model = nn.Linear(3, 3)
            self.assert_same(torch.compile(model, backend="backplane"), model, torch.randn(2, 3))
        self.assertGreaterEqual(self.runs.call_count, 4)

    def test_only_the_operator_that_onnx_lacks_runs_in_pytorch(self):
        def function(x):
            return (reverse(x.sin() + 1) * x).sum(0)

        compiled = torch.compile(function, backend="backplane")
        for _ in range(2):
            self.runs.reset_mock()
            self.assert_same(compiled, function, torch.randn(3, 4))
        self.assertEqual(len(self.sessions()), 2)
        self.expected_warnings = ["reverse.* runs in PyTorch: PyTorch cannot translate it to ONNX: .*reverse"]

    def test_an_input_that_is_changed_in_place_is_changed_once(self):
        def function(x):
            before = x.cos()
            x.add_(1)
            return before + x.exp()

        compiled = torch.compile(function, backend="backplane")
        x, same = torch.zeros(3), torch.zeros(3)
        for _ in range(3):
            torch.testing.assert_close((compiled(x), x), (function(same), same))
        self.expected_warnings = ["add_ runs in PyTorch: it changes an input in place"]

    def test_random_numbers_follow_the_seed(self):
        def function(x):
            return x.exp() + torch.rand_like(x)

        compiled, x = torch.compile(function, backend="backplane"), torch.zeros(5)
        for seed in range(2):
            torch.testing.assert_close(
                *[(torch.manual_seed(seed), each(x))[1] for each in (compiled, function)]
            )
        self.expected_warnings = ["rand_like runs in PyTorch: it draws random numbers"]

    def test_gradients_come_from_pytorch(self):
        model = nn.Linear(2, 1)
        with torch.enable_grad():
            torch.compile(model, backend="backplane")(torch.ones(1, 2)).sum().backward()
        self.assertEqual(model.weight.grad.tolist(), [[1, 1]])
        self.expected_warnings = [r"need gradients.*torch\.no_grad"]

    def test_options_choose_the_device_and_a_wrong_one_is_an_error(self):
        model, x = nn.Linear(4, 4), torch.randn(2, 4)
        self.assert_same(torch.compile(model, backend="backplane", options={"device": "vulkan"}), model, x)
        self.assertEqual({kernel.device for kernel in self.sessions().pop().explain().kernels}, {"vulkan:0"})
        with self.assertRaisesRegex(Exception, "abacus"):
            torch.compile(model, backend="backplane", options={"device": "abacus"})(x)
        with self.assertRaisesRegex(Exception, "Did you mean 'device'"):
            torch.compile(model, backend="backplane", options={"devise": "cpu"})(x)

    def test_what_the_exporter_gets_wrong_at_the_extremes_is_spelt_anew(self):
        def function(x, q, hides):
            bias = torch.where(hides, -torch.inf, 0.0)
            attended = [functional.scaled_dot_product_attention(q, q, q, mask) for mask in (~hides, bias)]
            grouped = functional.scaled_dot_product_attention(
                q, q[:, :1], q[:, :1], is_causal=True, enable_gqa=True
            )
            product = torch.baddbmm(bias[None], q[0], q[0].mT, beta=0)
            return x.log1p(), x.expm1(), functional.logsigmoid(x), *attended, grouped, product

        compiled, q = torch.compile(function, backend="backplane"), torch.randn(1, 2, 3, 4)
        compiled(torch.rand(6), q, torch.eye(3, dtype=torch.bool))
        extremes = torch.tensor([1e-9, -1e-9, -100, 100, -1, torch.inf]), q, torch.ones(3, 3).tril().bool()
        results, expected = compiled(*extremes), function(*extremes)
        torch.testing.assert_close(results[:3], expected[:3], rtol=1e-5, atol=1e-30, equal_nan=True)
        torch.testing.assert_close(results[3:], expected[3:])

    def test_what_it_cannot_get_right_runs_in_pytorch(self):
        def function(x):
            pooled = functional.avg_pool2d(x[None].exp(), 2, divisor_override=1)
            return pooled + torch.logaddexp(x, x).sum(), x.double() * 0.1

        self.assert_same(torch.compile(function, backend="backplane"), function, torch.rand(2, 2))
        self.expected_warnings = ["ignores its divisor_override", "logaddexp is wrong", "rounds its numbers"]

    def test_a_mistranslation_that_is_not_listed_is_found_by_comparing(self):
        def function(x):
            return functional.avg_pool2d(x.exp(), 2, divisor_override=1) + 1

        compiled = torch.compile(function, backend="backplane")
        with mock.patch("backplane.dynamo.corrections._IGNORED", ()):
            for _ in range(2):
                self.assert_same(compiled, function, torch.rand(1, 4, 4))
        self.expected_warnings = ["avg_pool2d runs in PyTorch: its translation to ONNX gives other results"]

    def test_a_view_of_a_tensor_that_is_later_reshaped_in_place(self):
        def function(x):
            y = x * 2
            row = y[0]
            y.t_()
            return row

        self.assert_same(torch.compile(function, backend="backplane"), function, torch.randn(2, 2))
        self.expected_warnings = ["t_ changes a tensor's shape in place"]

    def test_assertions_and_the_gradient_mode_take_effect(self):
        def function(x):
            torch._assert_async((x > 0).all(), "not positive")
            torch.set_grad_enabled(False)
            return x.log()

        compiled = torch.compile(function, backend="backplane")
        for _ in range(2):
            torch.set_grad_enabled(True)
            compiled(torch.ones(2))
            self.assertFalse(torch.is_grad_enabled())
        with self.assertRaisesRegex(RuntimeError, "not positive"):
            compiled(torch.zeros(2))

    def test_a_cache_that_the_model_writes_under_inference_mode(self):
        class Cache(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("keys", torch.zeros(4, 32))

            def forward(self, position, x):
                self.keys.index_copy_(0, position, x * 2)
                return self.keys.sum(0)

        with torch.inference_mode():
            compiled = torch.compile(Cache(), backend="backplane")
            sums = [compiled(torch.tensor([row]), torch.ones(1, 32))[0].item() for row in range(4)]
        self.assertEqual(sums, [2, 4, 6, 8])
        self.expected_warnings = ["index_copy_ runs in PyTorch: it changes an input in place"]

    def test_weights_may_be_unaligned_as_in_a_mapped_file(self):
        model = nn.Linear(4, 4)
        stored = bytearray(1) + model.weight.numpy().tobytes()
        model.weight = nn.Parameter(torch.frombuffer(stored, dtype=torch.float32, offset=1).view(4, 4))
        self.assert_same(torch.compile(model, backend="backplane"), model, torch.randn(2, 4))

    def test_resetting_the_compiler_ends_its_sessions(self):
        model = nn.Linear(4, 4)
        torch.compile(model, backend="backplane")(torch.randn(2, 4))
        session = weakref.ref(self.sessions().pop())
        self.runs.reset_mock()
        torch.compiler.reset()
        gc.collect()
        self.assertIsNone(session())

    def test_threads_make_the_first_call_together(self):
        model, x = nn.Linear(4, 4), torch.randn(2, 4)
        compiled = torch.no_grad()(torch.compile(model, backend="backplane"))
        with ThreadPoolExecutor(4) as pool:
            torch.testing.assert_close(list(pool.map(compiled, [x] * 8)), [model(x)] * 8)
