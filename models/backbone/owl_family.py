"""The facts about OWL-ViT and OWLv2 that are needed without PyTorch. `owl.py` holds their modules."""

MODEL_TYPES = ("owlvit", "owlv2")  # the `model_type` in a checkpoint's config.json
PADDED_TYPES = ("owlv2",)  # these were trained on photos padded to a square, and the others on stretched ones
PADDING = 128  # the grey that they were padded with


def prompt(name: str) -> str:
    """Return the text that the detector is given for a name such as "red car"."""
    # The article matters: bare nouns find a tenth fewer objects. "A photo of" adds nothing.
    return f"a {name}"
