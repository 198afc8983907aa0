"""What training leaves behind."""

import numpy as np

from affinet.base.arrays import Growing
from affinet.models.graphnet.documents import Lexicon
from affinet.models.graphnet.sentences import Sentences
from affinet.models.graphnet.settings import GraphNet
from affinet.models.graphnet.vocabulary import Vocabulary


class Weights:
    """All that is learned. None of it belongs to a node, so it serves any network."""

    STATE = ("lexicon", "flat")

    def __init__(self, settings: GraphNet) -> None:
        self.lexicon: Lexicon = Sentences(settings) if settings.encoder else Vocabulary(settings)
        self.flat = Growing(np.float32)  # the network's; empty before training
