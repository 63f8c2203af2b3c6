from modproof.config.site import Site
from modproof.fleet.node_types import LastSeen, choose
from modproof.schedulers.slurm_nodes import SlurmNode


def in_slurm(**nodes):
    """Returns nodes as Slurm lists them. Each node is given as its hardware and its flags."""
    return {
        name: SlurmNode(name, "", frozenset(words.split()[1:]), hardware=words.split()[0])
        for name, words in nodes.items()
    }


def test_an_idle_node_of_each_type_that_will_answer_is_chosen():
    states = in_slurm(
        a1="a IDLE DRAIN", a2="a MIXED", a3="a IDLE POWERED_DOWN", a4="a IDLE", b1="b ALLOCATED"
    )
    assert choose(list(states), states, {}, Site()) == {"a4", "b1"}
    assert choose(list(states), states, {"a4": LastSeen(is_silent=True)}, Site()) == {"a2", "b1"}


def test_a_node_with_an_open_deep_fault_is_chosen_again_so_that_the_fault_can_end():
    states = in_slurm(a1="a IDLE", a2="a ALLOCATED")
    assert choose(list(states), states, {"a2": LastSeen(has_a_deep_fault=True)}, Site()) == {"a2"}


def test_without_slurm_the_types_come_from_the_store():
    stored = {"n2": LastSeen("Rocky 9"), "n10": LastSeen("Rocky 9"), "n3": LastSeen("Rocky 8")}
    stored["n4"] = LastSeen("Rocky 9", ("H100",))
    assert choose(list(stored), {}, stored, Site()) == {"n2", "n3", "n4"}
