// Lays out report.json, which pdf.py writes. Its strings are displayed and never evaluated.
#let report = json("report.json")
#let accent = rgb("1f5fbf")
#let muted = rgb("626a73")
#let shade = rgb("f3f1ec")
#let border = 0.5pt + rgb("d0cec8")

#set document(title: report.title_text)
#set page(paper: "a4", flipped: report.landscape, margin: 2cm, footer: context align(center, text(8pt, muted, counter(page).display())))
#set text(font: report.fonts, size: 10pt)
#set par(leading: 0.75em, spacing: 1.15em)
#show heading: set block(above: 1.5em, below: 0.85em)
#show link: set text(accent)
#show raw: set text(font: ("DejaVu Sans Mono", ..report.fonts))

// Allows a line break anywhere in a long word, which would otherwise overflow its cell.
#let wrap-words(value, length) = value.replace(
  regex("[\p{Latin}\p{Cyrillic}\p{Greek}0-9_.=&]{" + str(length) + ",}"),
  match => match.text.clusters().join("\u{200b}"),
)

#let render-spans(spans, word-length: 70) = for (value, styles, url, reference) in spans {
  if value.len() >= word-length { value = wrap-words(value, word-length) }
  let body = if "code" in styles { raw(value) } else { text(value) }
  if "bold" in styles { body = strong(body) }
  if "italic" in styles { body = emph(body) }
  if "strike" in styles { body = strike(body) }
  if "warning" in styles { body = highlight(fill: rgb("fdecc0"), body) }
  if reference != none { link(label("source-" + str(reference)), text(0.85em, body)) }
  else if url != "" { link(url, body) }
  else { body }
}

#let with-direction(node, body) = {
  set text(dir: if node.rtl { rtl } else { ltr })
  body
}

#let render-table(node) = {
  set text(8.5pt)
  set par(leading: 0.6em)
  let render-cell(cell) = {
    let body = render-spans(cell.spans, word-length: 23)
    if cell.rtl == node.rtl { body } else { with-direction(cell, body) }
  }
  let page-start = if node.rtl { right } else { left }
  table(
    columns: node.widths.map(width => width * 1fr),
    align: node.alignments.map(name => (center: center, right: right).at(name, default: page-start)),
    stroke: (x: none, y: border),
    fill: (_, row) => if row == 0 { shade },
    inset: 5pt,
    table.header(..node.rows.first().map(cell => strong(render-cell(cell)))),
    ..node.rows.slice(1).join(default: ()).map(cell => table.cell(
      breakable: cell.spans.map(span => span.first().len()).sum(default: 0) > 400,
      render-cell(cell),
    )),
  )
}

#let render-block(node) = with-direction(node, {
  let render-blocks(nodes) = nodes.map(render-block).join(default: [])
  if node.kind == "paragraph" {
    let body = render-spans(node.spans)
    if node.level > 0 { heading(level: node.level, [#body]) } else { par([#body]) }
  } else if node.kind == "list" {
    let items = node.items.map(render-blocks)
    if node.start == none { list(spacing: 0.85em, ..items) } else { enum(spacing: 0.85em, start: node.start, ..items) }
  } else if node.kind == "quote" {
    quote(block: true, text(muted, render-blocks(node.blocks)))
  } else if node.kind == "code" {
    block(fill: shade, inset: 8pt, radius: 3pt, width: 100%, raw(wrap-words(node.text, 80), block: true))
  } else if node.kind == "figure" {
    let caption = if node.caption != "" { text(9pt, muted, node.caption) }
    figure(image(node.path, width: node.width * 1pt, alt: node.caption), caption: caption, numbering: none)
  } else if node.kind == "rule" {
    line(length: 100%, stroke: border)
  } else {
    render-table(node)
  }
})

#with-direction(report.title, title(text(18pt, render-spans(report.title.spans))))
#block(below: 1.6em, width: 100%, inset: (bottom: 8pt), stroke: (bottom: border), text(8.5pt, muted, report.status))
#if sys.inputs.note != "" { par(highlight(fill: rgb("fdecc0"), sys.inputs.note)) }
#for node in report.blocks { render-block(node) }

#if report.sources != () {
  heading[Sources]
  set text(8.5pt)
  set par(leading: 0.6em)
  for (number, source) in report.sources {
    let entry = grid(columns: (3.4em, 1fr), "[" + str(number) + "]", render-block(source))
    [#block(entry)#label("source-" + str(number))]
  }
}
