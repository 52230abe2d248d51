"""From a point cloud to beams, with the ground taken out."""
