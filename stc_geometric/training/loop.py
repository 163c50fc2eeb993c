"""The training loop."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from lightning_fabric import Fabric
from torch import Tensor
from torch.optim.swa_utils import update_bn

from stc_geometric import ops
from stc_geometric.data import Clips
from stc_geometric.errors import InputError, Interrupted
from stc_geometric.files import write_json
from stc_geometric.inference.model_file import has_finite_weights
from stc_geometric.progress import logger, progress_bar
from stc_geometric.recipes import Recipe
from stc_geometric.training.checkpoint import Position, read_checkpoint, restore, save_checkpoint
from stc_geometric.training.interrupts import deferred_signals
from stc_geometric.training.launching import autocast
from stc_geometric.training.run import Run
from stc_geometric.training.sampling import Examples, Sampler, derived_seed
from stc_geometric.training.settings import Settings
from stc_geometric.transforms import Pipeline

CHECKPOINT_SECONDS = 600  # within a long epoch; every epoch also ends with one
GPU_STEPS_UNCHECKED = 32  # reading a loss makes the host wait, so a GPU's are read in groups


@dataclass
class Loop:
    """Trains ``model`` in place. Every process of a distributed run builds one; the first writes the files."""

    fabric: Fabric
    run: Run
    model: Any
    recipe: Recipe
    examples: Examples
    augment: Pipeline
    settings: Settings
    end_epoch: Callable[[dict[str, float]], None]  # may add to the entry of the history

    def __post_init__(self) -> None:
        self._sampler = Sampler(self.examples.labels, self.recipe, self.settings.seed)
        if self._sampler.batch_size < self.fabric.world_size:
            raise InputError(
                f"a batch of {self._sampler.batch_size} clips cannot be shared by {self.fabric.world_size} "
                "processes. Raise --batch-size or start fewer."
            )
        self.model.to(self.fabric.device).train()
        self._optimizer = self.recipe.make_optimizer(self.model)
        self._position = Position()
        resumes = self.fabric.is_global_zero and self.run.checkpoint.exists()
        if checkpoint := self.fabric.broadcast(read_checkpoint(self.run.checkpoint) if resumes else None):
            self._position = restore(self.run.checkpoint, checkpoint, self.model, self._optimizer)
            epoch = min(self._position.step // self._sampler.steps + 1, self.recipe.epochs)
            logger.info(f"Resuming in epoch {epoch} of {self.recipe.epochs}.")
        network: Any = torch.compile(self.model) if self.settings.compile else self.model
        self._network = self.fabric.setup_module(network)

    def fit(self) -> list[dict[str, float]]:
        """Runs the remaining steps and returns the history, one entry per epoch."""
        position, steps = self._position, self._sampler.steps
        total = self.recipe.epochs * steps
        group = 1 if self.fabric.device.type == "cpu" else GPU_STEPS_UNCHECKED
        bar = progress_bar("Training", total, position.step, show=self.fabric.is_global_zero)
        with deferred_signals() as signals, self._kernels(), bar as advance:
            last_save = time.monotonic()
            for epoch in range(position.step // steps, self.recipe.epochs):
                for batches in self._sampler.epoch(epoch)[position.step % steps :].split(group):
                    start, results = time.monotonic(), []
                    for batch in batches:
                        results.append(self._step(batch))
                        advance()
                    stop = self._account(torch.stack(results), batches, signals)
                    position.seconds += time.monotonic() - start
                    if epoch_ends := position.step % steps == 0:
                        self._end_epoch(epoch + 1)
                    if stop or epoch_ends or time.monotonic() - last_save > CHECKPOINT_SECONDS:
                        self._save(batches[-1])
                        last_save = time.monotonic()
                    if stop:
                        self.fabric.barrier()  # torchrun kills all processes once one has ended
                        raise Interrupted(stop, f"Saved {self.run.folder}. Add --resume to continue it.")
        for sink in self.fabric.loggers:
            sink.finalize("success")
        return position.history

    def _kernels(self) -> AbstractContextManager[None]:
        """Decided for the whole run, so that a resumed one takes the same path."""
        clips = self.recipe.epochs * self._sampler.steps * self._sampler.batch_size
        return ops.kernels_for(clips * self.recipe.frames, self.model.skeleton.num_joints, self.recipe.width)

    def _step(self, batch: Tensor) -> Tensor:
        """Learns from one batch, and returns this process's summed loss and its number of correct clips."""
        fabric, step = self.fabric, self._position.step
        for parameters in self._optimizer.param_groups:
            parameters["lr"] = self.recipe.learning_rate_at((step + 0.5) / self._sampler.steps)
        torch.manual_seed(derived_seed(self.settings.seed, step, 1 + fabric.global_rank))
        rows = batch[fabric.global_rank :: fabric.world_size]
        (clips, labels), present = self.examples.draw(rows), None
        if (fabric.device.type == "cuda" or self.settings.compile) and self.settings.train_transforms is None:
            present = expected_slots(clips, self.recipe.people).to(fabric.device, non_blocking=True)
            torch._dynamo.maybe_mark_dynamic(present, 0)  # one compiled graph for any number of people
        if fabric.device.type == "cuda":
            clips = Clips(*(part.pin_memory() for part in clips))
        labels = labels.to(fabric.device, non_blocking=True)
        x = self.augment.apply(clips.to(fabric.device)).x
        if step == 0:
            start_statistics(self.model, x)
        with autocast(fabric.device, self.settings.precision):
            logits = self._network(x, present).float()
        # Each example weighs the same, whether it has one label or one for each frame. A negative label is none.
        counted = labels.view(len(rows), -1) >= 0
        weights = (counted / counted.sum(1, keepdim=True).clamp(min=1)).flatten()
        logits, labels = logits.flatten(0, -2), labels.flatten()
        loss = (
            F.cross_entropy(logits, labels, reduction="none", label_smoothing=self.recipe.label_smoothing)
            @ weights
        )
        self._optimizer.zero_grad()
        fabric.backward(loss * (fabric.world_size / len(batch)))  # DDP averages, and shares may be unequal
        self._optimizer.step()
        self._position.step += 1
        return torch.stack([loss.detach(), ((logits.argmax(1) == labels) * weights).sum()])

    def _account(self, results: Tensor, batches: Tensor, signals: list[int]) -> int:
        """Adds up the results of all processes, and returns the signal, if any, that one of them has received."""
        rows = torch.cat([results, results.new_full((1, 2), signals[0] if signals else 0)])
        if self.fabric.world_size > 1:
            gathered = self.fabric.all_gather(rows)
            assert isinstance(gathered, Tensor)
            rows = torch.cat([gathered[:, :-1].sum(0), gathered[:, -1:].amax(0)])
        rows = rows.cpu()
        for (loss, correct), batch in zip(rows[:-1], batches, strict=True):
            if not loss.isfinite():
                raise self._diverged("loss is", batch)
            self._position.loss_sum += float(loss)
            self._position.correct += float(correct)
        return int(rows[-1, 0])

    def _diverged(self, what: str, batch: Tensor) -> InputError:
        ids = self.examples.sample_ids
        kept = "The last good state is kept" if self.run.checkpoint.exists() else "Nothing was saved"
        return InputError(
            f"the {what} not finite after the clips {', '.join(ids[row] for row in batch.unique().tolist())}. "
            f"{kept} in {self.run.folder}. Check those clips, or start a run with a lower --learning-rate."
        )

    def _end_epoch(self, number: int) -> None:
        position, clips = self._position, self._sampler.steps * self._sampler.batch_size
        entry = {
            "epoch": number,
            "loss": position.loss_sum / clips,
            "train_top1": position.correct / clips,
            "learning_rate": self._optimizer.param_groups[0]["lr"],
            "seconds": position.seconds,
        }
        line = (
            f"Epoch {number}/{self.recipe.epochs}: loss {entry['loss']:.3f}, train {entry['train_top1']:.1%}"
        )
        if self.fabric.is_global_zero:
            self.end_epoch(entry)
            self.model.train()  # a callback may have evaluated it
            entry |= {name: float(value) for name, value in entry.items() if name != "epoch"}
            self.fabric.log_dict({name: value for name, value in entry.items() if name != "epoch"}, number)
            for sink in self.fabric.loggers:
                sink.save()
        logger.info(line + (f", validation {entry['val_top1']:.1%}" if "val_top1" in entry else ""))
        position.history.append(entry)
        position.loss_sum = position.correct = position.seconds = 0.0

    def _save(self, last_batch: Tensor) -> None:
        if not self.fabric.is_global_zero:
            return
        if not has_finite_weights(self.model):
            raise self._diverged("weights are", last_batch)
        save_checkpoint(self.run.checkpoint, self.model, self._optimizer, self._position)
        write_json(self.run.history, self._position.history)


def start_statistics(model: torch.nn.Module, x: Tensor) -> None:
    """Starts the batch norms' running statistics at those of ``x``.

    Their initial variance of 1 is far above that of motion. It takes some hundred steps to fade, and a shorter
    run would be tested with it.
    """
    with torch.random.fork_rng([]):
        update_bn([x], model)


def expected_slots(clips: Clips, people: int) -> Tensor:
    """The slots that ``SelectPeople(people)`` will fill, found on the host so that a GPU step need not wait."""
    count = clips.score.flatten(2).any(2).sum(1, keepdim=True)
    return (torch.arange(people) < count).flatten().nonzero().flatten()
