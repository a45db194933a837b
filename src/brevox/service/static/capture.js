// Runs on the audio thread: hands the microphone's samples to the page as 16-bit chunks.

const CHUNK_SECONDS = 0.1;

class Capture extends AudioWorkletProcessor {
  chunk = new Int16Array(Math.round(sampleRate * CHUNK_SECONDS));
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.chunk[this.filled++] = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
      if (this.filled === this.chunk.length) {
        this.port.postMessage(this.chunk);
        this.filled = 0;
      }
    }
    return true;
  }
}

registerProcessor("capture", Capture);
