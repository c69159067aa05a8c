"""The encoder's matrix products in 8-bit integers, on ONNX Runtime."""

import logging
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn

from scorer import Problem
from scorer.formats.atomic import whole_path
from systems.encoding.encoder import Encoder, states_of

log = logging.getLogger(__name__)


class EncoderLayers(nn.Module):
    """The encoder after its word embeddings, which are only looked up and would double the file."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.model = encoder.model
        self.pooled = encoder.pooled

    def forward(self, embedded: Tensor, attention: Tensor) -> Tensor:
        return states_of(self.model, self.pooled, inputs_embeds=embedded, attention_mask=attention)


def int8_states(encoder: Encoder, cache: Path | None, model: str) -> Callable[[Tensor, Tensor], Tensor]:
    """Return a stand-in for `Encoder.states`. It is slow to make, so `cache` keeps it with the fingerprint `model`."""
    session = _session(cache) if cache and cache.exists() else None
    if not session or session.get_modelmeta().description != model:
        with TemporaryDirectory() as scratch:
            session = _session(_quantise(encoder, Path(scratch), cache, model))
    embedding = encoder.model.get_input_embeddings()

    def states(ids: Tensor, attention: Tensor) -> Tensor:
        inputs = {"embedded": embedding(ids).detach().numpy(), "attention": attention.numpy()}
        return torch.from_numpy(session.run(None, inputs)[0])

    return states


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the head needs the cores in between
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its exceptions have no common base
        raise Problem(path, None, f"cannot be loaded ({error}). Delete it, and it is made again.") from None


def _quantise(encoder: Encoder, scratch: Path, cache: Path | None, model: str) -> Path:
    log.info("Making the int8 encoder.")
    exact, quantised = scratch / "float32.onnx", scratch / "int8.onnx"
    embedded = encoder.model.get_input_embeddings()(torch.zeros(2, 4, dtype=torch.long)).detach()
    padded = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0]])  # or the trace would leave the mask out
    names = ["embedded", "attention", "states"]
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        logging.disable(logging.WARNING)
        try:
            torch.onnx.export(
                EncoderLayers(encoder).eval(),
                (embedded, padded),
                str(exact),
                input_names=names[:2],
                output_names=names[2:],
                dynamic_axes={name: {0: "rows", 1: "subwords"} for name in names},
                dynamo=False,
            )
            # Without VNNI instructions, products of full 8-bit weights overflow; 7 bits never do.
            quantize_dynamic(
                exact, quantised, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
            )
        except (RuntimeError, TypeError, ValueError) as error:
            message = f"this encoder cannot be exported for int8 ({str(error).splitlines()[0]}). Use float32."
            raise Problem(None, None, message) from None
        finally:
            logging.disable(logging.NOTSET)
    graph = onnx.load(quantised)
    graph.doc_string = model
    onnx.save(graph, quantised)
    if cache:
        try:
            with whole_path(cache) as part:
                shutil.copyfile(quantised, part)
        except Problem as problem:
            log.warning("%s It will be made again next time.", problem)
    return quantised
