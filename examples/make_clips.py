"""Compose and synthesise the four example clips: python examples/make_clips.py

Pitches are MIDI numbers, and scores are in beats, four to a bar.
"""

from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

RATE = 44100
SECONDS = 12
rng = np.random.default_rng(0)


def clock(seconds):
    return np.arange(int(seconds * RATE)) / RATE


def hertz(pitch):
    return 440 * 2 ** ((pitch - 69) / 12)


def band(sound, low, high):
    return signal.sosfilt(signal.butter(2, [low, high], "bandpass", fs=RATE, output="sos"), sound)


def shape(sound, attack, release):
    t = np.arange(len(sound)) / RATE
    return sound * np.minimum(t / attack, 1) * np.minimum(t[::-1] / release, 1)


def struck(pitch, seconds, *, slope, decay, stiffness=0.0):
    """A string whose partials fall off as 1 / k**slope, the high ones dying first."""
    t = clock(seconds + 0.1)
    sound = np.zeros_like(t)
    for k in range(1, min(30, int(12000 / hertz(pitch))) + 1):
        level = abs(np.sin(np.pi * k / 7.3)) / k**slope * np.exp(-t * decay * (1 + 0.35 * k))
        for detune in (0.9994, 1.0006):
            sound += level * np.sin(
                2 * np.pi * hertz(pitch) * k * detune * np.sqrt(1 + stiffness * k * k) * t
            )
    return shape(sound, 0.003, 0.1)


def piano(pitch, seconds):
    return struck(pitch, seconds, slope=2.3, decay=0.8, stiffness=3e-4)


def guitar(pitch, seconds):
    return struck(pitch, seconds, slope=1.0, decay=2.0)


def nylon(pitch, seconds):
    return struck(pitch, seconds, slope=1.9, decay=1.2)


def bass(pitch, seconds):
    return struck(pitch, seconds, slope=1.8, decay=1.5)


def sustained(pitch, seconds, *, cutoff, attack, release, vibrato):
    """Three slightly detuned sawtooth players, dull above `cutoff` Hz."""
    t = clock(seconds + release)
    sound = np.zeros_like(t)
    for detune in (0.9975, 1, 1.0025):
        wobble = vibrato * np.minimum(t / 0.5, 1) * np.sin(2 * np.pi * rng.uniform(4.6, 5.6) * t)
        phase = 2 * np.pi * (np.cumsum(hertz(pitch) * detune * (1 + wobble)) / RATE + rng.random())
        for k in range(1, int(min(3 * cutoff, 14000) / hertz(pitch)) + 1):
            sound += np.sin(k * phase) / k / (1 + (k * hertz(pitch) / cutoff) ** 2)
    return shape(sound / 3, attack, release)


def strings(pitch, seconds):
    return sustained(pitch, seconds, cutoff=1100, attack=0.45, release=0.6, vibrato=0.005)


def brass(pitch, seconds):
    return sustained(pitch, seconds, cutoff=3500, attack=0.02, release=0.05, vibrato=0.003)


def vibraphone(pitch, seconds):
    t = clock(seconds + 1.2)
    modes = [(1, 1, 1.1), (4, 0.18, 5), (10, 0.03, 14)]
    sound = sum(
        level * np.exp(-decay * t) * np.sin(2 * np.pi * hertz(pitch) * k * t) for k, level, decay in modes
    )
    return shape(sound * (1 + 0.12 * np.sin(2 * np.pi * 4 * t)), 0.004, 0.8)


def power_chord(pitch, seconds):
    """Root, fifth and octave through an overdriven amplifier and its cabinet."""
    chord = sum(guitar(pitch + step + rng.normal(0, 0.05), seconds) for step in (0, 7, 12))
    chord += 0.03 * rng.normal(size=len(chord))
    return shape(band(np.tanh(25 * chord), 90, 5000), 0.002, 0.09)


def noise(low, high, decay):
    t = clock(6 / decay)
    return band(rng.normal(size=len(t)), low, high) * np.exp(-decay * t)


def drumhead(frequency, decay):
    t = clock(6 / decay)
    return np.sin(2 * np.pi * np.cumsum(frequency * (1 + 1.5 * np.exp(-45 * t))) / RATE) * np.exp(-decay * t)


def kick():
    return drumhead(52, 16) + 0.4 * noise(1500, 5000, 16) * np.exp(-150 * clock(6 / 16))


def snare():
    return 0.6 * drumhead(185, 20) + 0.9 * noise(900, 9000, 20)


def hat():
    return noise(6500, 15000, 55)


def crash():
    return noise(3000, 14000, 3.5)


class Mix:
    """A stereo tape that notes are played onto, with a player's small errors of time and force."""

    def __init__(self, tempo):
        self.beat = 60 / tempo
        self.tape = np.zeros((SECONDS * RATE, 2))

    def add(self, sound, beat, gain, pan=0.0):
        start = int((0.03 + beat * self.beat + rng.uniform(-0.004, 0.004)) * RATE)
        stretch = self.tape[start : start + len(sound)]
        sides = np.sqrt([1 - pan, 1 + pan]) * gain * rng.uniform(0.88, 1)
        stretch += sound[: len(stretch), np.newaxis] * sides

    def play(self, instrument, notes, beat, gain, pan=0.0):
        """Play (pitch, beats) pairs one after another. Pitch 0 is a rest."""
        for pitch, beats in notes:
            if pitch:
                self.add(instrument(pitch, 0.9 * beats * self.beat), beat, gain, pan)
            beat += beats

    def chord(self, instrument, pitches, beat, beats, gain, pan=0.0, spread=0.0):
        """Play pitches `spread` beats apart, and let them ring to a common end."""
        for index, pitch in enumerate(pitches):
            self.play(instrument, [(pitch, beats - index * spread)], beat + index * spread, gain, pan)

    def drum(self, drum, pattern, beat, gain, pan=0.0):
        """Play one bar of sixteenth notes: X is loud, x is soft."""
        for step, mark in enumerate(pattern):
            if mark != ".":
                self.add(drum(), beat + step / 4, gain * (1 if mark == "X" else 0.5), pan)

    def master(self, *, room_seconds, wet, level):
        """Add reverberation, set the RMS level, round off the peaks and fade out."""
        room = np.column_stack([noise(150, 5000, 6.9 / room_seconds) for _ in range(2)])
        echo = signal.fftconvolve(self.tape, room / np.linalg.norm(room, axis=0), axes=0)
        sound = self.tape + wet * echo[: len(self.tape)]
        return np.column_stack(
            [shape(side, 0.01, 0.8) for side in 0.8 * np.tanh(sound.T * level / sound.std() / 0.8)]
        )


def happy():
    """Upbeat pop in D major: off-beat guitar, a bouncing bass and a brass tune."""
    mix = Mix(tempo=128)
    d, g, a = (38, [62, 66, 69, 74]), (43, [62, 67, 71, 74]), (45, [61, 64, 69, 73])
    for bar, (root, chord) in enumerate([d, g, a, d, g, a, d]):
        beat = 4 * bar
        mix.play(bass, [(root + step, 0.5) for step in (0, 12, 7, 12, 0, 12, 4, 7)], beat, 0.55)
        for offbeat in (0.5, 1.5, 1.75, 2.5, 3.5):
            mix.chord(guitar, chord, beat + offbeat, 0.22, 0.12, pan=-0.5, spread=0.015)
        mix.play(piano, [(pitch + 12, 0.5) for pitch in chord * 2], beat, 0.13, pan=0.5)
        mix.drum(kick, "X...X...X...X...", beat, 0.8)
        mix.drum(snare, "....X.......X.xx" if bar % 2 else "....X.......X...", beat, 0.55)
        mix.drum(hat, "x.Xxx.X.x.Xxx.X.", beat, 0.3, pan=0.3)
    pitches = [
        74,
        78,
        81,
        0,
        81,
        78,
        79,
        83,
        86,
        83,
        79,
        81,
        81,
        79,
        78,
        76,
        78,
        74,
        0,
        74,
        76,
        79,
        79,
        83,
        86,
        85,
        81,
        83,
        85,
        86,
    ]
    eighths = [1, 1, 2, 1, 1, 2, 1, 1, 2, 2, 2, 2, 1, 1, 2, 2, 2, 3, 1, 1, 1, 2, 1, 2, 3, 2, 2, 2, 2, 4]
    mix.play(brass, zip(pitches, np.divide(eighths, 2), strict=True), 0, 0.3)
    return mix.master(room_seconds=0.9, wet=0.18, level=0.15)


def anger():
    """Thrash metal on a low D: two distorted guitars, flat seconds and tritones, a double bass drum."""
    mix = Mix(tempo=184)
    chug = [(38, 0.25), (38, 0.25), (38, 0.5)]
    riffs = [
        [*chug, (39, 1), *chug, (44, 0.5), (43, 0.5)],
        [*chug, (41, 0.5), (39, 0.5), (38, 0.5), (44, 1.5)],
    ]
    for bar in range(9):
        beat, riff = 4 * bar, riffs[bar % 2]
        for pan in (-0.7, 0.7):
            mix.play(power_chord, riff, beat, 0.5, pan)
        mix.play(bass, [(pitch - 12, beats) for pitch, beats in riff], beat, 0.35)
        if bar >= 4:
            mix.play(power_chord, [(68, 1.5), (69, 0.5), (63, 1), (62, 1)], beat, 0.22)
        mix.drum(kick, "XxXxXxXxXxXxXxXx", beat, 0.5)
        mix.drum(snare, "..X...X.XxXxXXXX" if bar % 4 == 3 else "..X...X...X...X.", beat, 0.65)
        mix.drum(crash, "X...x...x...x...", beat, 0.3, pan=-0.2)
    return mix.master(room_seconds=0.7, wet=0.15, level=0.24)


def sad():
    """A lament in C minor: low piano and strings under a falling line."""
    mix = Mix(tempo=52)
    chords = [[36, 48, 55, 63], [32, 48, 56, 63], [41, 48, 56, 62], [43, 50, 55, 59], [36, 48, 55, 63]]
    for index, chord in enumerate(chords):
        mix.chord(piano, chord, 2 * index, 2.3, 0.2, pan=-0.2, spread=0.04)
        mix.chord(strings, chord[:3], 2 * index, 2.1, 0.11, pan=0.3)
    mix.play(
        strings, [(67, 1.5), (68, 0.5), (67, 1), (63, 1), (65, 1.5), (63, 0.5), (62, 2), (60, 2)], 0, 0.3
    )
    return mix.master(room_seconds=2.8, wet=0.5, level=0.06)


def calm():
    """A lullaby in G major: picked nylon strings, a vibraphone and a soft shaker."""
    mix = Mix(tempo=80)
    chords = [[43, 50, 59, 62, 67], [48, 55, 59, 64, 67], [50, 57, 62, 66, 69], [43, 50, 59, 62, 67]]
    for bar, chord in enumerate(chords):
        for step, string in enumerate([0, 2, 3, 4, 1, 3, 4, 2]):
            mix.play(nylon, [(chord[string], min(2, 4.3 - step / 2))], 4 * bar + step / 2, 0.25, pan=-0.3)
        mix.drum(hat, "..x...X...x...X.", 4 * bar, 0.015, pan=0.4)
    tune = [
        (71, 1),
        (74, 1),
        (79, 2),
        (76, 1.5),
        (74, 0.5),
        (76, 2),
        (74, 1),
        (78, 1),
        (81, 1),
        (78, 1),
        (79, 4),
    ]
    mix.play(vibraphone, tune, 0, 0.14, pan=0.3)
    return mix.master(room_seconds=1.8, wet=0.3, level=0.06)


if __name__ == "__main__":
    for piece in (happy, anger, sad, calm):
        soundfile.write(
            Path(__file__).with_name(f"{piece.__name__}.ogg"), piece(), RATE, compression_level=0.85
        )
