"""The dominator tree of a region's blocks, by the method of Cooper, Harvey and Kennedy."""

from collections.abc import Iterator

from xdsl.ir import Block


def dominator_tree(entry: Block) -> dict[Block, list[Block]]:
    """For each block that `entry` reaches, those that it immediately dominates."""
    blocks = _postorder(entry)
    rank = {block: index for index, block in enumerate(blocks)}
    predecessors: list[list[int]] = [[] for _ in blocks]
    for index, block in enumerate(blocks):
        for successor in _successors(block):
            predecessors[rank[successor]].append(index)

    root = rank[entry]
    parent = {root: root}
    changed = True
    while changed:
        changed = False
        for index in reversed(range(root)):
            common, *others = (other for other in predecessors[index] if other in parent)
            for other in others:
                while common != other:
                    common, other = max(common, other), parent[min(common, other)]
            changed |= parent.get(index) != common
            parent[index] = common

    tree: dict[Block, list[Block]] = {block: [] for block in blocks}
    for index in range(root):
        tree[blocks[parent[index]]].append(blocks[index])
    return tree


def _postorder(entry: Block) -> list[Block]:
    order: list[Block] = []
    seen = {entry}
    stack = [(entry, _successors(entry))]
    while stack:
        _, successors = stack[-1]
        if (successor := next(successors, None)) is None:
            order.append(stack.pop()[0])
        elif successor not in seen:
            seen.add(successor)
            stack.append((successor, _successors(successor)))
    return order


def _successors(block: Block) -> Iterator[Block]:
    last = block.last_op
    return (target for target in (last.successors if last else ()) if target.parent is block.parent)
