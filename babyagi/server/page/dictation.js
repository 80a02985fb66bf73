// Dictation: the browser records audio, and the service transcribes it.

import { postJson } from "./api.js";
import { createActionHandler, createElement, showError } from "./dom.js";
import { setDraft } from "./drafts.js";

const MAX_RECORDING_SECONDS = 300;

/** Creates a button that appends transcribed speech to `textArea`. Returns null for an insecure origin. */
export function createDictationButton(textArea, signal) {
  if (!navigator.mediaDevices) return null;
  let recorder = null;

  async function startRecording() {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
      throw new Error(`The microphone cannot be used: ${error.message}.`);
    });
    // This bit rate is enough for speech, and stays far under the size limit.
    recorder = new MediaRecorder(stream, { audioBitsPerSecond: 32000 });
    const timer = setTimeout(stopRecording, MAX_RECORDING_SECONDS * 1000);
    recorder.ondataavailable = ({ data }) => {
      clearTimeout(timer);
      for (const track of stream.getTracks()) track.stop();
      if (!signal.aborted) transcribeAudio(data);
    };
    recorder.start();
    setButtonState("Done speaking", "recording");
    if (signal.aborted) stopRecording();
  }

  async function transcribeAudio(audio) {
    setButtonState("Transcribing…");
    try {
      const { text } = await postJson("transcriptions", audio);
      if (!text) throw new Error("No words were heard.");
      setDraft(textArea, `${textArea.value} ${text}`.trim());
      textArea.focus();
    } catch (error) {
      showError(error);
    }
    recorder = null;
    setButtonState("Speak");
  }

  const stopRecording = () => recorder?.state === "recording" && recorder.stop();
  const setButtonState = (textContent, className = "") => Object.assign(recordButton, { textContent, className });
  const recordButton = createElement(
    "button",
    { type: "button", onclick: createActionHandler(() => (recorder ? stopRecording() : startRecording())) },
    "Speak",
  );
  signal.addEventListener("abort", stopRecording);
  return recordButton;
}
