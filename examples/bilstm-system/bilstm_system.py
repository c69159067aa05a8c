from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from scorer import Sentence
from systems.heads.head import Found, Head, HeadSpec
from systems.heads.softmax import SoftmaxHead


class BiLstmHead(Head):
    """A BiLSTM over the word vectors, then a softmax per type."""

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__(spec)
        self.lstm = nn.LSTM(spec.width, spec.width // 2, batch_first=True, bidirectional=True)
        self.tags = SoftmaxHead(spec)

    def context(self, words: Tensor, mask: Tensor) -> Tensor:
        packed = pack_padded_sequence(words, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        return words + pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]

    def start_at_prior(self, train: list[Sentence]) -> None:
        self.tags.start_at_prior(train)

    def loss(self, words: Tensor, mask: Tensor, gold: list[Sentence]) -> Tensor:
        return self.tags.loss(self.context(words, mask), mask, gold)

    def decode(self, words: Tensor, mask: Tensor) -> list[Found]:
        return self.tags.decode(self.context(words, mask), mask)
