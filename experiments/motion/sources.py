"""Figure 4: a disc and a ball under many and under few sources of noise."""

import numpy as np
from common import ball, mean_and_error, output_folder, save
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import measure

import stochseg as ss

DISC, BALL = ball(36, 128), ball(18, 64, ndim=3)
DURATION = 24


def draw(figure: Figure) -> None:
    for row, gap in enumerate((4, 24)):
        frames = {}
        ss.evolve(DISC, DURATION, source_spacing=gap, callback=frames.__setitem__, frame_interval=DURATION / 3, rng=0)
        for column, (time, phi) in enumerate(list(frames.items())[1:]):
            axes = figure.add_subplot(2, 4, 4 * row + column + 1)
            axes.contourf(phi, [0, np.inf], colors="lightsteelblue")
            axes.contour(DISC, [0], colors="k", linewidths=0.8, linestyles=":")
            axes.set(aspect=1, xticks=[], yticks=[], title=f"spacing {gap}, T = {time:g}")
        vertices, faces, *_ = measure.marching_cubes(ss.evolve(BALL, 8, source_spacing=gap, rng=0), 0)
        axes = figure.add_subplot(2, 4, 4 * row + 4, projection="3d")
        axes.plot_trisurf(*vertices.T, triangles=faces, color="lightsteelblue", antialiased=False)
        axes.set(xlim=(8, 56), ylim=(8, 56), zlim=(8, 56), title=f"3D, spacing {gap}, T = 8")
        axes.set_box_aspect((1, 1, 1), zoom=1.5)
        axes.set_axis_off()


def displacement_and_roughness(gap: float, seed: int) -> tuple[float, float]:
    """The front's root mean square distance from its start, and its length over the start's."""
    contours = measure.find_contours(ss.evolve(DISC, DURATION, source_spacing=gap, rng=seed), 0)
    distances = ndimage.map_coordinates(DISC, np.concatenate(contours).T, order=1)
    length = sum(np.linalg.norm(np.diff(contour, axis=0), axis=1).sum() for contour in contours)
    return np.sqrt(np.mean(distances**2)), length / (2 * np.pi * 36)


def main() -> None:
    folder = output_folder(__doc__)
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    draw(figure)
    save(figure, folder, "sources")
    for gap in (2, 4, 8, 24, 64):
        mean, error = mean_and_error(np.array([displacement_and_roughness(gap, seed) for seed in range(40)]))
        print(f"spacing {gap}: displacement {mean[0]:.2f} ± {error[0]:.2f}, length {mean[1]:.2f} ± {error[1]:.2f}")


if __name__ == "__main__":
    main()
