"""The markup that shows a pair's pictures. Radio buttons and templates/viewer.css flip and step, with no script.

It is written here and not in a template, because compiling that would take as long as drawing the pictures.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from neuralreg.report import drawing
from neuralreg.report.quantities import Lengths
from neuralreg.report.views import Pictures, Views

_HATCH = (
    '<pattern id="hatch" width="20" height="20" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
    '<rect width="20" height="20"/><rect width="3" height="20" fill="#fff"/></pattern>'
)


@dataclass(frozen=True)
class Viewer:
    """A site is a name in `Views.sites`. No text that a user gave goes into this markup."""

    views: Views
    nouns: Mapping[str, str]
    lengths: Lengths

    def store(self) -> str:
        """Hold each layer once, for the screen and the printed rows to use."""
        layers = (part for site, stacks in self.views.sites.items() for each in stacks for part in _layers(site, each))
        return f'<svg class="store"><defs>{_HATCH}{"".join(layers)}</defs></svg>'

    def controls_and_planes(self, site: str, shown: str = "overlay", *, one_at_a_time: bool = False) -> str:
        """Show the `site` as `shown` at first: its three stacks side by side, or `one_at_a_time`."""
        stacks = self.views.sites[site]
        titles = {side: (noun[0].upper() + noun[1:]).removesuffix(" image") for side, noun in self.nouns.items()}
        parts = [
            *_buttons(site, "when", {"before": "Before", "after": "After"}, "after"),
            *_buttons(site, "what", {"overlay": "Both", **titles, "map": "Bound"}, shown),
        ]
        if stacks[0].outlines:
            parts += _buttons(site, "outlines", {"outlines": "Outlines"}, "outlines", "checkbox")
        stages = [self._stage(site, each) for each in stacks]
        if not one_at_a_time:
            return f'{"".join(parts)}<div class="row">{"".join(stages)}</div>'
        largest = max(stacks, key=lambda each: each.stack.size_mm.prod()).stack.name
        tabs = _buttons(site, "view", {each.stack.name: each.stack.name for each in stacks}, largest)
        return "".join([*parts, *map(str.__add__, tabs, stages)])

    def row(self, site: str, shown: str, map_uris: Sequence[str] = ("", "", "")) -> str:
        """Show the three first planes of the `site`. `shown` is CSS classes, and `map_uris` replace the bound."""
        stacks = zip(self.views.sites[site], map_uris, strict=True)
        planes = "".join(self._plane(site, each, each.stack.shown, uri) for each, uri in stacks)
        return f'<div class="row {shown}">{planes}</div>'

    def _stage(self, site: str, pictures: Pictures) -> str:
        stack = pictures.stack
        steps = "".join(
            f'<input type="radio" name="{site}-{stack.name}-plane" aria-label="{stack.name} plane {plane + 1}"'
            f"{' checked' * (plane == stack.shown)}>{self._plane(site, pictures, plane)}"
            for plane in range(stack.grid.size[2])
        )
        return f'<div class="stage" style="--height: {100_000 / stack.frame_width:g}%">{steps}</div>'

    def _plane(self, site: str, pictures: Pictures, plane: int, map_uri: str = "") -> str:
        stack, name = pictures.stack, f"#{site}-{pictures.stack.name}{plane}"
        area, mask = drawing.covering(stack), f'mask="url({name}mask)"'
        moving = "".join(f'<use class="is-{when}" href="{name}{when}"/>' for when in ("before", "after"))
        fixed, bound = f'<use href="{name}fixed"/>', f'<use href="{name}bound"/>'
        # Masked once and twice, so that its opacity grows faster than the fixed image's brightness.
        orange = f'<g fill="#ff8c00" {mask}><rect {area} opacity=".4"/><rect {area} {mask}/></g>'
        marks = [
            "" if self.views.one_modality else f'<g class="is-tint"><rect {area} opacity=".15"/>{orange}</g>',
            '<g class="is-map"><rect width="100%" height="100%" fill="url(#hatch)"/>',
            f"{drawing.image(stack, map_uri) if map_uri else bound}</g>",
            f'<use class="outline" href="{name}outlines"/>',
            '<circle class="ring" cx="{}" cy="{}" r="90"/>'.format(*pictures.ring) if pictures.ring else "",
            drawing.lettering(stack, plane, self.lengths),
            *(drawing.corner_text(stack, when.title(), f"is-{when}") for when in ("before", "after")),
        ]
        return (
            f'<div class="plane" role="img" aria-label="{stack.name} plane">'
            f'<div class="is-moving">{drawing.svg(stack, moving)}</div>'
            f'<div class="is-fixed">{drawing.svg(stack, fixed)}</div>'
            f"{drawing.svg(stack, ''.join(marks), 'marks')}</div>\n"
        )


def _layers(site: str, pictures: Pictures) -> Iterator[str]:
    for plane in range(pictures.stack.grid.size[2]):
        name = f"{site}-{pictures.stack.name}{plane}"
        for layer, uris in pictures.images.items():
            yield f'<g id="{name}{layer}">{drawing.image(pictures.stack, uris[plane])}</g>\n'
        yield f'<mask id="{name}mask"><use href="#{name}fixed"/></mask><g id="{name}outlines">'
        yield f'<path class="left-out" d="{pictures.left_out[plane]}"/>' if pictures.left_out[plane] else ""
        for number, outline in pictures.outlines.items():
            for when, paths in outline.items():
                yield f'<path class="is-{when} colour-{number}" d="{paths[plane]}"/>' if paths[plane] else ""
        yield "</g>\n"


def _buttons(site: str, group: str, titles: Mapping[str, str], chosen: str, kind: str = "radio") -> list[str]:
    return [
        f'<input type="{kind}" name="{site}-{group}" id="{site}-{choice}" class="pick-{choice}"'
        f"{' checked' * (choice == chosen)}>"
        f'<label for="{site}-{choice}" class="{"leading" * (not number)}">{title}</label>'
        for number, (choice, title) in enumerate(titles.items())
    ]
