"""The kind of input. Every folder that is read imports this, so heavy imports wait."""

from io import BytesIO

import numpy as np

from clust import Context, Files, Groups, UnreadableItemError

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
        band = np.digitize(np.fft.rfftfreq(_FRAME, 1 / rate), _edges(bands))
        energy = power @ (band[:, None] == np.arange(1, bands + 1))
        return energy / (energy.max() or 1)

    def preview(self, row: int) -> bytes:
        from PIL import Image

        shades = (255 * self.open(row).T[::-1] ** 0.2).astype(np.uint8)
        Image.fromarray(shades).resize((128, 128)).save(file := BytesIO(), "JPEG")
        return file.getvalue()

    def name_groups(self, groups: Groups, context: Context) -> list[str]:
        """Each by the loudest band of its typical clips."""

        def name(group: int) -> str:
            clips = self.take(groups.typical(group, 5))
            energy = sum(clips.read(lambda energy: energy.mean(axis=0)), np.zeros(64))
            pitch = _edges(64)[energy.argmax() :][:2].mean()
            return f"about {float(f'{pitch:.2g}'):.0f} Hz" if energy.any() else "silence"

        return [name(group) for group in range(len(groups))]


def _edges(bands: int) -> np.ndarray:
    return np.geomspace(50, 8000, bands + 1)
