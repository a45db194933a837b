// The microphone's own samples. Browsers' clean-up reshapes a voice, so all of it is off.

const UNTOUCHED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const PROBLEMS = {
  NotAllowedError: "The microphone is blocked. Allow it for this page in the address bar.",
  NotFoundError: "No microphone was found. Plug one in, or use a file.",
  NotReadableError: "Another program is using the microphone.",
};

/** `onChunk` gets an Int16Array ten times a second. `onLost` runs if the device goes away. */
export async function openMicrophone(onChunk, onLost) {
  if (!navigator.mediaDevices) {
    throw new Error(
      "Browsers offer the microphone only over HTTPS or on localhost. " +
        "Use a file, or start brevox with --tls-cert.",
    );
  }
  const context = new AudioContext();
  let stream;
  const close = () => {
    stream?.getTracks().forEach((track) => track.stop());
    if (context.state !== "closed") context.close();
  };
  try {
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    stream = await navigator.mediaDevices.getUserMedia({ audio: UNTOUCHED });
  } catch (error) {
    close();
    throw new Error(PROBLEMS[error.name] ?? `The microphone does not start: ${error.message}`);
  }
  const mono = { channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", mono);
  capture.port.onmessage = ({ data }) => onChunk(data);
  stream.getTracks()[0].onended = onLost;
  context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
  return {
    rate: context.sampleRate,
    close() {
      capture.port.onmessage = null;
      close();
    },
  };
}

export function asWav(chunks, rate) {
  const size = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const long = (...values) => new Uint32Array(values);
  const short = (...values) => new Uint16Array(values);
  const format = ["fmt ", long(16), short(1, 1), long(rate, 2 * rate), short(2, 16)];
  const parts = ["RIFF", long(36 + size), "WAVE", ...format, "data", long(size), ...chunks];
  return new File(parts, "Your recording", { type: "audio/wav" });
}
