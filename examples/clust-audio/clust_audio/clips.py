"""The kind of input. Every folder that is read imports this, so heavy imports wait."""

from io import BytesIO

import numpy as np

from clust import Files, UnreadableItemError

_SECONDS, _FRAME = 30, 1024


class Clips(Files):
    kind = "audio"
    noun = "clip"
    suffixes = (".wav",)
    encoder = "spectrum"

    def open(self, row: int, bands: int = 64) -> np.ndarray:
        """The energy (frames, bands) from 50 Hz to 8 kHz, as a share of the highest."""
        from scipy.io import wavfile

        try:
            rate, samples = wavfile.read(self.path(row))
            sound = samples[: rate * _SECONDS].reshape(-1, samples[0].size).mean(axis=1)
        except Exception as error:
            raise UnreadableItemError("empty, damaged or not a WAV file") from error
        sound = np.nan_to_num(sound, posinf=0, neginf=0)
        frames = np.pad(sound - sound.mean(), (0, -len(sound) % _FRAME)).reshape(-1, _FRAME)
        power = np.abs(np.fft.rfft(frames * np.hanning(_FRAME))) ** 2
        band = np.digitize(np.fft.rfftfreq(_FRAME, 1 / rate), np.geomspace(50, 8000, bands + 1))
        energy = power @ (band[:, None] == np.arange(1, bands + 1))
        return energy / (energy.max() or 1)

    def preview(self, row: int) -> bytes:
        from PIL import Image

        shades = (255 * self.open(row).T[::-1] ** 0.2).astype(np.uint8)
        Image.fromarray(shades).resize((128, 128)).save(file := BytesIO(), "JPEG")
        return file.getvalue()
