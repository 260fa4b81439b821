"""ESM-2 embeddings of proteins: the mean of the last layer over all residues."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.datasets.access import Unavailable, current_access
from widebench.errors import UserError, import_extra, listed

DEFAULT_MODEL = "facebook/esm2_t33_650M_UR50D"
REVISIONS = {
    DEFAULT_MODEL: "08e4846e537177426273712802403f7ba8261b6c",  # TabBench-Bio's
    "facebook/esm2_t6_8M_UR50D": "c731040fcd8d73dceaa04b0a8e6329b345b0f5df",
}
RESIDUES_A_CHUNK = 1022
_TOKENS_A_BATCH = {"cpu": 2048, "cuda": 16_384}


def mean_over_chunks(
    sequences: Sequence[str], sums: Callable[[list[str]], NDArray], tokens_a_batch: int, advance: Callable[[int], None]
) -> NDArray[np.float32]:
    """Return each protein's mean. `sums` adds up each chunk's residues, so that every residue counts once."""
    pieces = [[s[at : at + RESIDUES_A_CHUNK] for at in range(0, len(s), RESIDUES_A_CHUNK)] for s in sequences]
    # The longest first, so that a lack of memory shows at once, and batches need little padding.
    chunks = sorted({chunk for parts in pieces for chunk in parts}, key=lambda chunk: (-len(chunk), chunk))
    sum_of: dict[str, NDArray] = {}
    for batch in _batches(chunks, tokens_a_batch):
        sum_of.update(zip(batch, sums(batch), strict=True))
        advance(sum(map(len, batch)))
    means = [np.sum([sum_of[chunk] for chunk in parts], 0, float) / sum(map(len, parts)) for parts in pieces]
    return np.array(means, np.float32)


def _batches(chunks: list[str], tokens: int) -> Iterator[list[str]]:
    start = 0
    while start < len(chunks):
        count = max(1, tokens // (len(chunks[start]) + 2))
        yield chunks[start : start + count]
        start += count


class Esm:
    """A model from the Hugging Face hub or a folder. `facts` are for the manifest."""

    def __init__(self, model: str, revision: str | None, device: str | None) -> None:
        self._torch = torch = import_extra("torch", "embed", "Embedding proteins")
        transformers = import_extra("transformers", "embed", "Embedding proteins")
        transformers.logging.set_verbosity_error()  # it would list the language-model head, which is not needed
        transformers.logging.disable_progress_bar()
        self._device = _device(torch, device)
        precision = torch.float16 if self._device.type == "cuda" else torch.float32
        try:
            place = _pinned(model, revision)
            if (kind := transformers.AutoConfig.from_pretrained(model, **place).model_type) != "esm":
                raise UserError(f"{model} is a {kind} model, not ESM. Name one such as {DEFAULT_MODEL}.")
            self._tokenizer = transformers.EsmTokenizer.from_pretrained(model, **place)
            network, loading = transformers.EsmModel.from_pretrained(
                model, add_pooling_layer=False, use_safetensors=True, output_loading_info=True, **place
            )
        except UserError:
            raise
        except (OSError, ValueError) as error:
            offline = current_access().is_offline
            cause = "widebench is offline" if offline else str(error).strip().partition("\n")[0]
            raise Unavailable(
                f"The model {model} cannot be had ({cause}). Check its name and the network, or give --model a folder."
            ) from error
        # Else they would be random. Rotary models have no use for position embeddings, nor we for contacts.
        if absent := [key for key in loading["missing_keys"] if "position_" not in key and "contact" not in key]:
            raise UserError(f"{model} lacks the weights {listed(sorted(absent), 3)}. Download it again.")
        self._network = network.to(self._device, precision).eval()
        self.facts = {
            "model": model,
            "revision": place.get("revision"),
            "layer": "last hidden state",
            "pooling": "mean over residues, without special tokens; chunks weighted by their residues",
            "chunk_residues": RESIDUES_A_CHUNK,
            "precision": str(precision).removeprefix("torch."),
            "device": self._device.type,
            "versions": {"torch": torch.__version__, "transformers": transformers.__version__},
        }

    def embed(self, sequences: Sequence[str], advance: Callable[[int], None]) -> NDArray[np.float32]:
        """Return a row for each sequence. `advance` gets each count of residues done."""
        tokens = _TOKENS_A_BATCH.get(self._device.type, _TOKENS_A_BATCH["cpu"])
        return mean_over_chunks(sequences, self._sums, tokens, advance)

    def _sums(self, chunks: list[str]) -> NDArray:
        tokens = self._tokenizer(chunks, padding=True, return_tensors="pt").to(self._device)
        if tokens["attention_mask"].sum(1).tolist() != [len(chunk) + 2 for chunk in chunks]:
            raise UserError(f"{self.facts['model']} does not read one residue as one token. Name an ESM-2 model.")
        with self._torch.inference_mode():
            states = self._network(**tokens).last_hidden_state.float().cpu().numpy()
        return np.array([states[at, 1 : 1 + len(chunk)].sum(0, float) for at, chunk in enumerate(chunks)])


def _pinned(model: str, revision: str | None) -> dict[str, Any]:
    """Return the arguments that make every file come from one commit."""
    if Path(model).is_dir():
        return {}
    from huggingface_hub import hf_hub_download

    offline = {"local_files_only": current_access().is_offline}
    config = hf_hub_download(model, "config.json", revision=revision or REVISIONS.get(model), **offline)
    return {"revision": Path(config).parent.name, **offline}  # the hub's cache has a folder for each commit


def _device(torch: Any, asked: str | None) -> Any:
    if asked in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=asked).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"PyTorch cannot use the device {asked!r}. Choose auto, cpu, or one GPU, as cuda:0.") from error
