"""Road users in video frames, through a Hugging Face detector or instance segmenter."""

from typing import Any

import numpy as np

from roadgaze.core.arrays import Pixels
from roadgaze.core.errors import InputError, needs_extra
from roadgaze.objects.detections import Detections
from roadgaze.objects.tracking import overlaps

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
ROAD_USERS = frozenset(
    {"person", "pedestrian", "rider", "bicycle", "motorcycle", "motorbike"}
    | {"car", "van", "truck", "bus", "train", "vehicle"}
)
_SAME_OBJECT = 0.7
_MASK_OUTPUTS = (("logits", "pred_masks"), ("class_queries_logits", "masks_queries_logits"))


class Detector:
    """Finds the road users that `model` gives at least `least_score`, with masks if it has them."""

    def __init__(self, model: Any, processor: Any, *, least_score: float = 0.7) -> None:
        self._model, self._processor, self._least_score = model.eval(), processor, least_score
        names = {int(at): name.lower() for at, name in model.config.id2label.items()}
        self._classes = {at: name for at, name in names.items() if name in ROAD_USERS}
        if not self._classes:
            raise InputError(
                f"The model knows none of the classes {', '.join(sorted(ROAD_USERS))}."
            )

    @classmethod
    def named(cls, name: str = DEFAULT_DETECTOR, *, least_score: float = 0.7) -> "Detector":
        """A model on the Hugging Face hub or in a folder. Only safetensors weights are read."""
        with needs_extra("detect", "Detecting objects"):
            import torch
            import transformers
        logging: Any = transformers.logging
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            masks = any("Segmentation" in kind for kind in config.architectures or ())
            family: Any = (
                transformers.AutoModelForUniversalSegmentation
                if masks
                else transformers.AutoModelForObjectDetection
            )
            model = family.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
            processor = transformers.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(
                f"{name} could not be loaded as a detector or instance segmenter: {cause}"
            ) from error
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return cls(model.to(device), processor, least_score=least_score)

    def __call__(self, rgb: Pixels) -> Detections:
        import torch

        inputs = self._processor(images=rgb, return_tensors="pt", input_data_format="channels_last")
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device))
            for classes, masks in _MASK_OUTPUTS:
                if masks in outputs:
                    return self._of_masks(outputs[classes][0], outputs[masks][0], rgb.shape[:2])
            (found,) = self._processor.post_process_object_detection(
                outputs, threshold=self._least_score, target_sizes=[rgb.shape[:2]]
            )
        return self._of_boxes(found, rgb.shape[1::-1])

    def _of_boxes(self, found: Any, size_wh: tuple[int, ...]) -> Detections:
        labels, scores, boxes = (found[key].cpu().numpy() for key in ("labels", "scores", "boxes"))
        boxes = boxes.astype(float).clip(0, np.tile(size_wh, 2))
        overlap = overlaps(boxes, boxes)
        kept: list[int] = []
        for at in np.argsort(-scores, kind="stable"):
            if labels[at] in self._classes and not (overlap[at, kept] > _SAME_OBJECT).any():
                kept.append(at)
        return Detections.of_boxes([self._classes[labels[at]] for at in kept], boxes[kept])

    def _of_masks(
        self, class_logits: Any, mask_logits: Any, size_hw: tuple[int, ...]
    ) -> Detections:
        """The processors' own step would hand all background to some object."""
        import torch

        scores, labels = (part.tolist() for part in class_logits.softmax(-1)[:, :-1].max(-1))
        kept = [
            at
            for at, label in enumerate(labels)
            if label in self._classes and scores[at] >= self._least_score
        ]
        instances = np.zeros(size_hw, np.int16)
        for number, at in sorted(enumerate(kept, 1), key=lambda pair: scores[pair[1]]):
            mask = torch.nn.functional.interpolate(
                mask_logits[at, None, None], size_hw, mode="bilinear"
            )
            instances[(mask[0, 0] > 0).cpu().numpy()] = number
        return Detections.of_masks(instances, [self._classes[labels[at]] for at in kept])
