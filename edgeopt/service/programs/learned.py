"""What a machine's measured loads have shown, for optimising a program's file."""

import math

from edgeopt.cutting.problem import Problem
from edgeopt.gcode.moves import Notice
from edgeopt.gcode.reading import Program
from edgeopt.history.store.database import reading
from edgeopt.plan.setup import Setup
from edgeopt.service.config.loader import Config
from edgeopt.service.fleet import STORED_TABLES, Fleet, read_stored

_SHOWN = ("power_kw", "force_n", "torque_nm")


def with_learned(setup: Setup, program: Program, config: Config) -> tuple[Setup, list[Notice]]:
    """Wear is left out: it is of today's edge, and the file will outlast that."""
    machine = setup.machine
    fleet = Fleet([machine], setup.models)
    with reading(config.store, STORED_TABLES) as connection:
        fleet.restore(read_stored(connection))
    learned, notices = {}, []
    for place, (note, mounted) in enumerate(zip(program.tools, setup.tools, strict=True)):
        if mounted is None or (recipe := mounted.recipe).is_tap:
            continue
        keys = [key for key, its in machine.tools.items() if its.name == recipe.name]
        own = machine.tool_key(note.number)
        problem = Problem(machine, recipe, dict(recipe.given), None)
        fleet.learner.adjust(problem, own if own in keys else "".join(keys[:1]), is_cut_known=True)
        line = int(program.moves["line"][program.moves["tool"] == place][0])
        if factors := problem.corrections:
            learned[place] = factors
            name = next((each for each in _SHOWN if each in factors), min(factors))
            percent = math.floor(100 * factors[name].mean + 0.5)
            model = "learned net's" if recipe.fit_for(recipe.given) else "model's"
            detail = f"{name} of {recipe.place} is taken as {percent} % of its {model}"
            notices.append(Notice(line, "learned", f"{detail}, as measured on {machine.name}"))
        else:
            detail = f"{machine.name} has measured nothing for {recipe.place} in this material"
            notices.append(Notice(line, "nothing_learned", detail))
    return setup._replace(learned=learned), notices
