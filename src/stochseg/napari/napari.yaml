name: stochseg
display_name: stochseg
categories: [Segmentation, Measurement]
contributions:
  commands:
    - id: stochseg.panel
      title: Segment with error bars
      python_name: stochseg.napari.panel:Panel
    - id: stochseg.read
      title: Open a saved run, or an image with its pixel size
      python_name: stochseg.napari.opening:reader_for
    - id: stochseg.coins
      title: Coins
      python_name: stochseg.napari.opening:coins
    - id: stochseg.cell
      title: Cell
      python_name: stochseg.napari.opening:cell
  widgets:
    - command: stochseg.panel
      display_name: Segment with error bars
  readers:
    # TIFF, PNG and JPEG are left to napari, which would otherwise ask at every drop.
    - command: stochseg.read
      accepts_directories: true
      filename_patterns: ["*.zarr", "*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.dcm",
        "*.czi", "*.nd2", "*.lif", "*.ims", "*.mrc", "*.rec", "*.dm3", "*.dm4", "*.txm", "*.txrm", "*.mgz", "*.h5", "*.hdf5"]
  sample_data:
    - command: stochseg.cell
      key: cell
      display_name: Cell
    - command: stochseg.coins
      key: coins
      display_name: Coins
