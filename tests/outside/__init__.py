"""A simulator for judging `Navigator` from outside. It shares no geometry or motion code with crossnav.

`draws.draw(seed)` makes a `Drive`, and `drives.run` drives it. `draws` lists the cases left out as unfair.
"""
