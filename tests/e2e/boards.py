"""What must hold of any recording of programs/board.c, wherever it was made."""
import collections
import itertools
import re

from harness import PROGRAMS, line_of

PATHS = {"leaf_a": "main;outer_a;middle;leaf_a", "leaf_b": "main;outer_b;leaf_b"}


class BoardChecks:
    """For a Case whose session has that program, with the options that find its files in self.where."""
    where = ()

    def folded(self, *arguments):
        lines = self.tool("opreport", "--format=folded", *self.where, *arguments).stdout.splitlines()
        return collections.Counter({line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines})

    def weights(self, *arguments):
        """By symbol. A sampler that is throttled takes fewer samples, of more weight."""
        return self.symbols(*self.where, *arguments, field="weight")

    def assert_split(self, *arguments):
        symbols, weights = self.symbols(*self.where, *arguments), self.weights(*arguments)
        count = symbols["leaf_a"] + symbols["leaf_b"]
        self.assertGreater(count, 0)
        self.assert_share(count * weights["leaf_b"] / (weights["leaf_a"] + weights["leaf_b"]), count, 0.75, slack=0.08)

    def assert_paths(self, *arguments, whole=True):
        """No sample in a leaf has another path than the true one."""
        stacks = {stack: count for stack, count in self.folded(*arguments).items() if stack.endswith(tuple(PATHS))}
        found = {re.sub(r".*;main;", "main;", stack) for stack in stacks if whole or ";main;" in stack}
        self.assertEqual(found, set(PATHS.values()))
        cut = sum(count for stack, count in stacks.items() if "[truncated]" in stack and (whole or ";main;" not in stack))
        self.assertLessEqual(cut, 0.02 * sum(stacks.values()), stacks)

    def assert_lines(self, *arguments):
        lines = self.count_by(lambda row: (row["symbol"], row["line"]), "--by=line", *self.where, *arguments)
        for leaf, mark in [("leaf_a", "LINE A"), ("leaf_b", "LINE B")]:
            loop = line_of("board.c", mark)
            inside = sum(count for (symbol, line), count in lines.items() if symbol == leaf and loop - 1 <= line <= loop + 2)
            self.assertGreater(inside, 0.95 * sum(count for (symbol, _), count in lines.items() if symbol == leaf))
        source = self.tool("opannotate", "-s", f"--source-map=/src/tests/programs={PROGRAMS}", *self.where, *arguments).stdout
        self.assertRegex(source, r"\n +\d+ +[\d.]+ :\t+(for \(unsigned i|sink = )")

    def assert_instructions(self, objdump, program, *arguments):
        """As that objdump, a list of words, has them."""
        def instructions(listing):
            return [(int(address, 16), text.split()) for address, text in re.findall(r"\b([0-9a-f]+):\t([^\n<;@]*)", listing)]
        self.need(objdump[0])
        ours = instructions(self.tool("opannotate", "-a", "-i", "leaf_b", *self.where, *arguments).stdout)
        self.assertGreater(len(ours), 8)
        theirs = self.run_command(*objdump, "-dz", "--no-show-raw-insn", f"--start-address={ours[0][0]}", program).stdout
        code = list(itertools.takewhile(lambda found: found[1][0] != ".word", instructions(theirs)[:len(ours)]))  # Arm's constants follow
        self.assertEqual(ours[:max(len(code), 8)], code)
        return [words[0] for _, words in ours]
