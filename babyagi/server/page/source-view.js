// Shows evidence within its source: on the page of a PDF, or in the stored text around it.

import { postJson } from "./api.js";
import { createElement, showError } from "./dom.js";
import { highlightSpans } from "./evidence.js";

const MAX_SPAN_COUNT = 8;

/** Creates an element that loads the source of `evidence`, whose items are all from one page of one source. */
export function createSourceView(runId, evidence) {
  const { address, page: citedPage, passage } = evidence[0];
  const spans = evidence
    .map((item) => item.span)
    .filter(Boolean)
    .slice(0, MAX_SPAN_COUNT);
  const element = createElement("div", createElement("p.muted", "Opening the source…"));
  const loadView = (page) =>
    postJson(`runs/${runId}/source-views`, { address, page, passage, spans: page === citedPage ? spans : [] });

  function renderText({ passages, cited_index: citedIndex }) {
    const citedTexts = new Set(evidence.map((item) => item.passage));
    const paragraphs = passages.map((text, index) =>
      createElement(
        "p",
        { dir: "auto" },
        index === citedIndex || citedTexts.has(text) ? highlightSpans(text, spans) : text,
      ),
    );
    const textElement = createElement(".source-text", { tabindex: 0 }, paragraphs);
    element.append(createElement("h3.label", "In the source"), textElement);
    centerInViewport(textElement, textElement.querySelector("mark") ?? paragraphs[citedIndex]);
  }

  async function showSource() {
    try {
      const view = await loadView(citedPage);
      element.replaceChildren(...(view.pdf_error ? [createElement("p.muted", view.pdf_error)] : []));
      if (view.pdf_page) element.append(createPdfViewer(view.pdf_page, loadView));
      else if (view.passages.length > 1) renderText(view);
    } catch (error) {
      // 404: only a search snippet or a recalled passage was seen, which the panel already shows.
      element.replaceChildren(...(error.status === 404 ? [] : [createElement("p.error-text", error.message)]));
    }
  }

  showSource();
  return element;
}

function createPdfViewer(citedPage, loadView) {
  const viewport = createElement(".pdf-viewport", { tabindex: 0 });
  const pageLabel = createElement("span", { role: "status" });
  const createControl = (label, onclick) => createElement("button.link-button", { onclick }, label);
  const previousButton = createControl("Previous", () => turnPage(-1).catch(showError));
  const nextButton = createControl("Next", () => turnPage(1).catch(showError));
  const zoomButton = createControl("Zoom", () => {
    zoomButton.ariaPressed = viewport.classList.toggle("zoomed");
    centerInViewport(viewport, viewport.querySelector("mark"));
  });
  let requestedNumber = citedPage.number;

  async function turnPage(step) {
    const number = (requestedNumber = Math.min(citedPage.last_number, Math.max(1, requestedNumber + step)));
    const view = await loadView(number);
    if (!view.pdf_page) throw new Error(view.pdf_error);
    if (number === requestedNumber) showPage(view.pdf_page);
  }

  function showPage({ number, image, boxes }) {
    const onload = () => centerInViewport(viewport, viewport.querySelector("mark"));
    const imageElement = createElement("img", { src: image, alt: `Page ${number}`, onload });
    viewport.replaceChildren(createElement(".pdf-page", imageElement, boxes.map(renderBox)));
    pageLabel.textContent = `Page ${number}`;
    previousButton.disabled = number === 1;
    nextButton.disabled = number >= citedPage.last_number;
  }

  showPage(citedPage);
  return createElement(
    "div",
    createElement(".pdf-controls", previousButton, pageLabel, nextButton, zoomButton),
    viewport,
  );
}

function renderBox([left, top, right, bottom]) {
  const mark = createElement("mark");
  mark.style.inset = [top, 1 - right, 1 - bottom, left].map((fraction) => `${100 * fraction}%`).join(" ");
  return mark;
}

/** Scrolls only `viewport`, unlike scrollIntoView, which also moves the panel. */
export function centerInViewport(viewport, target) {
  if (target) viewport.scrollTo(target.offsetLeft - 24, target.offsetTop - viewport.clientHeight / 3);
}
