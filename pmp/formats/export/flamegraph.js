// Zoom, search and tooltips for the flame graph. Names are only ever set as textContent, never as markup.
"use strict";

const CHARACTER_WIDTH = 7.23, LEAST_ROOM_FOR_MARK = 12; // as in flamegraph.c
const svg = document.documentElement;
const frames = document.getElementById("frames");

// In the document's order: each box is followed by its descendants.
const boxes = Array.from(frames.children, (group, index) => {
    const [title, rect, text] = group.children;
    const [name, ...details] = title.textContent.split("\n");
    title.remove();
    return {
        index, group, rect, text, name, details,
        level: Number(group.dataset.level),
        left: parseFloat(rect.getAttribute("x")),
        width: parseFloat(rect.getAttribute("width")),
        fill: rect.getAttribute("fill"),
    };
});
const boxOfGroup = new Map(boxes.map(box => [box.group, box]));
let zoomed = boxes[0];

function add(parent, tag, properties) {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    return parent.appendChild(Object.assign(element, properties));
}

const overlay = svg.appendChild(document.createElementNS(svg.namespaceURI, "foreignObject"));
overlay.id = "overlay";
overlay.setAttribute("width", "100%");
overlay.setAttribute("height", "100%");
const controls = add(overlay, "div", {id: "controls"});
const matched = add(controls, "span", {id: "matched"});
const search = add(controls, "input", {id: "search", type: "search", placeholder: "Search by regex ( / )"});
const reset = add(controls, "button", {id: "reset", textContent: "Reset zoom"});
const tooltip = add(overlay, "div", {id: "tooltip", hidden: true});

function place(box, left, width, pixels) {
    box.rect.setAttribute("x", left + "%");
    box.rect.setAttribute("width", width + "%");
    box.text.setAttribute("x", left + "%");
    box.group.classList.toggle("thin", width * pixels / 100 < 2);
    const room = Math.floor((width * pixels / 100 - 6) / CHARACTER_WIDTH);
    const mark = room >= LEAST_ROOM_FOR_MARK && box.group.dataset.mark || "";
    const label = room < 3 ? [] : Array.from(mark + box.name);
    if (label.length > Math.max(room, 0))
        label.splice(room - 1, Infinity, "\u2026");
    box.text.textContent = label.join("");
}

function zoom(target) {
    zoomed = target;
    reset.disabled = target === boxes[0];
    const pixels = frames.width.baseVal.value;
    let inside = true;
    for (const box of boxes.slice(target.index)) {
        inside = inside && (box === target || box.level > target.level);
        box.group.classList.toggle("hidden", !inside);
        box.group.classList.remove("ancestor");
        if (inside)
            place(box, (box.left - target.left) / target.width * 100, box.width / target.width * 100, pixels);
    }
    let level = target.level;
    for (const box of boxes.slice(0, target.index).reverse()) {
        const isAncestor = box.level < level;
        box.group.classList.toggle("hidden", !isAncestor);
        box.group.classList.toggle("ancestor", isAncestor);
        if (isAncestor) {
            level = box.level;
            place(box, 0, 100, pixels);
        }
    }
}

// A name matches as typed, such as "spin (work.py)", or as a regular expression. Capitals make case count.
function matcher(pattern) {
    const ignoresCase = pattern === pattern.toLowerCase();
    const isLiteral = name => (ignoresCase ? name.toLowerCase() : name).includes(pattern);
    try {
        const expression = new RegExp(pattern, ignoresCase ? "i" : "");
        return name => isLiteral(name) || expression.test(name);
    } catch {
        return isLiteral;
    }
}

function highlight() {
    const matches = search.value ? matcher(search.value) : () => false;
    let share = 0, countedLevel = Infinity;
    for (const box of boxes) {
        const isMatch = box.level > 0 && matches(box.name);
        box.group.classList.toggle("match", isMatch);
        if (box.level <= countedLevel) {
            countedLevel = isMatch ? box.level : Infinity;
            share += isMatch ? box.width : 0;
        }
    }
    matched.textContent = search.value ? `${share.toFixed(2)}% matched` : "";
}

function showTooltip(event) {
    const box = boxOfGroup.get(event.target.parentNode);
    tooltip.hidden = !box;
    if (!box)
        return;
    tooltip.textContent = "";
    add(tooltip, "b", {textContent: box.name});
    tooltip.append(box.details.join("\n"));
    const page = svg.getBoundingClientRect();
    const bottom = Math.min(page.bottom, innerHeight);
    const fitsBelow = event.clientY + 18 + tooltip.offsetHeight <= bottom;
    const top = fitsBelow ? event.clientY + 18 : event.clientY - 10 - tooltip.offsetHeight;
    const left = Math.min(event.clientX - page.left + 12, page.width - tooltip.offsetWidth - 4);
    tooltip.style.left = Math.max(0, left) + "px";
    tooltip.style.top = Math.max(0, top - page.top) + "px";
}

function offerStateColours(stateLegend) {
    const button = add(controls, "button", {id: "colours", textContent: "Colour by state"});
    let byState = false;
    button.addEventListener("click", () => {
        byState = !byState;
        button.textContent = byState ? "Colour by language" : "Colour by state";
        stateLegend.setAttribute("display", byState ? "inline" : "none");
        document.getElementById("legend").setAttribute("display", byState ? "none" : "inline");
        for (const box of boxes)
            box.rect.setAttribute("fill", byState ? box.group.dataset.state : box.fill);
    });
}

function fitWindow() {
    svg.setAttribute("width", "100%");
    frames.setAttribute("width", Math.max(1, svg.getBoundingClientRect().width - 2 * frames.x.baseVal.value));
    zoom(zoomed);
}

function handleKey(event) {
    const wantsSearch = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
    if (wantsSearch && document.activeElement !== search) {
        event.preventDefault();
        search.focus();
    } else if (event.key === "Escape") {
        search.value = "";
        search.blur();
        highlight();
        zoom(boxes[0]);
    }
}

controls.style.display = boxes.length ? "" : "none";
if (boxes.length) {
    const stateLegend = document.getElementById("state-legend");
    if (stateLegend)
        offerStateColours(stateLegend);
    document.getElementById("footer").append(" Click a frame to zoom; Escape resets.");
    frames.addEventListener("click", event => zoom(boxOfGroup.get(event.target.parentNode) || zoomed));
    frames.addEventListener("mousemove", showTooltip);
    frames.addEventListener("mouseleave", () => { tooltip.hidden = true; });
    reset.addEventListener("click", () => zoom(boxes[0]));
    search.addEventListener("input", highlight);
    addEventListener("keydown", handleKey);
    addEventListener("resize", fitWindow);
    fitWindow();
}
