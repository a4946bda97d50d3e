"""The `decompose` task: split a task while attempts at it are uncertain, then join the results."""

from collections.abc import Callable, Sequence

from gov.backends.protocol import Token
from gov.errors import InputError
from gov.governors.budget import Ledger
from gov.kinds.prompt import check_question
from gov.search.coroutines import Search, together
from gov.search.task import BaseTask
from gov.search.trace import Trace, TraceNode
from gov.search.tree import Candidate, Plan, Tree
from gov.tasks.context import Context
from gov.tasks.decompose.parts import Part, PartNode, background, given, in_order, needs
from gov.tasks.decompose.prompter import Done, Prompter
from gov.tasks.decompose.prompts import ATTEMPT, OPINION, SPLIT, Listed, brief

Executor = Callable[[str, dict[str, str]], str]  # a leaf, and the results that it needs by part
_AT_ONCE = 7  # results that a parent integrates
_GLANCE = 128  # tokens, after which an attempt that is over the threshold has shown enough
_SPLIT_TOKENS = 350  # about what a list, its parts' attempts and their integration take
_OWED_TOKENS = 48  # kept back for each node, to execute or integrate it


class Decompose(BaseTask[Part]):
    name = "decompose"
    all_needed = True

    def __init__(
        self,
        context: Context,
        task: str,
        ledger: Ledger,
        execute: Executor | None = None,
        plan_only: bool = False,
    ) -> None:
        check_question(task)
        for prompt in (ATTEMPT, SPLIT):  # a task that is too long is refused before any work
            prompt.encode(brief(task), context.tokenizer)
        config = context.settings.flat() | {"max_tokens": ledger.budget.max_tokens}
        super().__init__(Tree(task, Part(), ledger), config, context.identity)
        self._context, self._execute, self._plan_only = context, execute, plan_only
        self._prompter = Prompter(context)
        self._open: list[PartNode] = []
        self._opinion = False  # the model holds that the whole task has no right answer
        self._starved = False  # an uncertain node was left whole for lack of tokens

    @property
    def prompt_tokens(self) -> int:
        return self._prompter.model.prompt_tokens

    def draft(self, nodes: Sequence[PartNode]) -> Search[list[Plan]]:
        return in_order(nodes, self._attempt)

    def choose(self, new: Sequence[PartNode]) -> list[PartNode]:
        """Return open nodes by level and then by entropy, as many as the budget can finish."""
        waiting = [*self._open, *(node for node in new if node.descend)]
        waiting.sort(key=lambda node: (node.depth, -node.plan.entropy))
        spare = self.ledger.tokens_left - _OWED_TOKENS * len(self.tree.nodes)
        count = max(spare // _SPLIT_TOKENS, 0)
        self._open, self._starved = waiting[count:], len(waiting) > count
        return waiting[:count]

    def propose(self, nodes: Sequence[PartNode]) -> Search[list[list[Candidate[Part]]]]:
        lists = yield from together(map(self._split, nodes))
        return [node.state.candidates(parts) for node, parts in zip(nodes, lists, strict=True)]

    def combine(self) -> Search[Trace]:
        root, nodes = self.tree.root, self.tree.nodes
        sure = all(node.reason == "confident" for node in nodes if not node.children)
        if not self._plan_only:
            yield from self._resolve(root)
            sure &= all(node.state.sure for node in nodes) and not self._prompter.clipped
        text, whole, attempt = root.state.result, root.state.whole, root.state.attempt
        if not whole and attempt and attempt.finished and not self._plan_only:
            text, whole = attempt.text.strip(), True  # the parts could not be integrated
        answer = self._context.answer(root.text, text) if text and whole else None
        return self.trace(
            answer=self._context.bare(answer),
            text=text or "",
            status="confident" if sure else "unresolved",
            stop=self._stop(sure),
            repairs=self._prompter.repairs,
        )

    def record(self, node: PartNode) -> TraceNode:
        own = {"result": node.state.result, "needs": [need.id for need in needs(node)]}
        return super().record(node).model_copy(update=own)

    def _attempt(self, node: PartNode) -> Search[Plan]:
        """Return the plan of `node`, given the attempts at the parts that it needs."""

        def shown_enough(_text: str, tokens: Sequence[Token]) -> bool:
            return len(tokens) >= _GLANCE and not self._within_threshold(tokens)

        done = [(need.text, need.state.attempt.text) for need in given(node) if need.state.attempt]
        draft = yield from self._prompter.attempt(node.text, background(node), done, shown_enough)
        node.state.attempt = draft
        nats, score = self._prompter.measure(draft.tokens)
        cut_off = not draft.finished and self._within_threshold(draft.tokens)
        return Plan(draft.tokens, nats, score, draft.answer, None, "truncated" if cut_off else None)

    def _split(self, node: PartNode) -> Search[list[Listed]]:
        if node.parent and len(joined := node.text.split("\n")) > 1:  # they were regrouped
            return [Listed(text, list(range(place))) for place, text in enumerate(joined)]
        parts, reply = yield from self._prompter.split(node.text, background(node), insist=False)
        if not parts and not node.parent:
            # The model calls most tasks one step. Its word is taken for a part, where wording
            # alone can keep entropy up for ever, but not for the whole.
            self._opinion = reply.startswith(OPINION)
            if not self._opinion:
                parts, _ = yield from self._prompter.split(node.text, None, insist=True)
        return parts

    def _within_threshold(self, tokens: Sequence[Token]) -> bool:
        """Return whether the depth governor would execute a reply with these tokens."""
        return not self._context.settings.depth.decide(self._prompter.measure(tokens)[1], 0).descend

    def _stop(self, sure: bool) -> str:
        if not sure and (short := self.ledger.exhausted or (self._starved and "max_tokens")):
            return short
        if self._opinion:
            return "opinion"
        if self._plan_only:
            return "planned"
        if not self.tree.root.children:
            return "executed" if sure else "indivisible"
        return "integrated" if sure else "unresolved_parts"

    def _resolve(self, node: PartNode) -> Search[None]:
        """Execute or integrate `node` after its parts. It is skipped if an input is missing."""
        yield from in_order(node.children, self._resolve)
        inputs = node.children or given(node)
        done = [(part.text, part.state.result) for part in inputs if part.state.result is not None]
        if len(done) < len(inputs) or self.ledger.halted:
            return
        if self._execute and not node.children:
            result = self._execute(node.text, dict(done))
            if not isinstance(result, str):
                raise InputError(f"execute must return text, not {type(result).__name__}")
            node.state.result = result
            node.state.whole = node.state.sure = True
            return
        while node.children and len(done) > _AT_ONCE:
            yield from self._write(node, done[:_AT_ONCE])
            if (stage := node.state.result) is None:
                return
            done = [("The parts before these:", stage), *done[_AT_ONCE:]]
        yield from self._write(node, done)

    def _write(self, node: PartNode, done: Done) -> Search[None]:
        """Have the model give the result. A leaf with the inputs of its attempt reuses that."""
        draft = yield from self._prompter.attempt(node.text, background(node), done)
        # What a model wrote before it looped or ran on too long is still of use to the others.
        usable = draft.finished or self.ledger.tokens_left
        node.state.result, node.state.whole = draft.text.strip() if usable else None, draft.finished
        # Integrating prose rewords much, so only its being whole is asked of it.
        node.state.sure = draft.finished and (
            bool(node.children) or self._within_threshold(draft.tokens)
        )
