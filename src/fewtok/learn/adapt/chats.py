"""Requests for a chat model, whose hidden states while it replies are unlike any on prose."""

from fewtok.corpus.messages import BadChat
from fewtok.learn.models.text_segmentation import cut_passages
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import warn
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.chat_renderer import ChatRenderer, unmarked

REPLY_TOKENS = 48
PASSAGES, PASSAGE_BYTES = 32, 100  # of the ordinary text, each given as a request

REQUESTS = (
    "Hi there!", "Thanks, that helped.", "Who are you?", "Tell me a joke.", "Is a whale a fish? Yes or no.",
    "Add 308 and 57.", "7 * 12 =", "How much is 91 - 46?", "Work out 150 / 6 + 2.5", "Solve 3x + 4 = 19.",
    "Count from 1 to 20.", "A train covers 180 km in 3 hours. How fast is it?", "Convert 68°F to Celsius.",
    "When did the Second World War end?", "How high is Mount Everest?", "Where do penguins live?",
    "List five fruits.", "Give me a recipe for pancakes.", "Plan a weekend in Lisbon.", "I cannot sleep.",
    "Explain inflation briefly.", "Compare cats and dogs in a table.", "Which is better, tea or coffee?",
    "Write a haiku about rain.", "Draft an email that asks for a day off.",
    "Begin a story about a lighthouse.", "Correct this: he go to school.", "Spell the word necessary.",
    "Describe a book as JSON.", "Show a SQL query that counts users.", "Write a C function for factorials.",
    "What does ls -la do?",
)  # fmt: skip
# Within a rare name, a model's states are the most like those on a foreign text.
LISTED = (
    "painters", "philosophers", "physicists", "footballers", "film directors", "queens", "generals",
    "singers", "mathematicians", "explorers", "lakes", "islands", "cheeses", "dinosaurs", "gods", "medicines",
    "temples", "car makers", "deserts", "operas", "volcanoes", "dances", "sculptors", "emperors", "languages",
    "architects", "wines", "castles", "economists", "tennis players", "stars", "battles",
)  # fmt: skip
_REPLY = "Reply0"


def chat_prompts(tokenizer: Tokenizer, ordinary: Ragged) -> list[list[int]]:
    """The ids of each request up to the start of its reply; none without a chat template."""
    if not (render := ChatRenderer.of_specials(tokenizer.specials, "the model")):
        return []
    passages = cut_passages(ordinary, PASSAGE_BYTES).parts
    rows = range(0, len(passages), -(-len(passages) // PASSAGES))
    cuts = (passages[row].tobytes().decode(errors="replace") for row in rows)
    prompts = []
    for request in *REQUESTS, *(f"Name ten famous {kind}." for kind in LISTED), *cuts:
        messages = [{"role": "user", "content": request}, {"role": "assistant", "content": _REPLY}]
        try:
            text = unmarked(render({"messages": messages})).rpartition(_REPLY.encode())[0]
        except BadChat:
            continue
        prompts.append(tokenizer.encode(text.rstrip(b" "), allowed_special="all"))  # a token brings its space
    if not any(prompts):
        warn("The model's chat template fails on plain chats, so its replies may change. Check them.")
    return [*filter(None, prompts)]
