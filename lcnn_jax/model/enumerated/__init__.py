"""The paper's head, which scores every segmentation of a fixed grid."""
