// An image with boxes that can be zoomed and panned. Coordinates are pixels of the original.

const MAX_SCALE = 16;
const MIN_TEXT_HEIGHT = 16;
const ZOOMED_TEXT_HEIGHT = 28;
const BOX_MARGIN = 24;

export class Viewer {
  // A tall image opens at `minWidthShare` of the viewport's width, not whole.
  constructor(viewport, minWidthShare, onError) {
    Object.assign(this, { viewport, minWidthShare, onError });
    this.figure = document.createElement("figure");
    viewport.replaceChildren(this.figure);
    viewport.onpointerdown = (event) => {
      if (event.target !== viewport) viewport.setPointerCapture(event.pointerId);
    };
    viewport.onpointermove = (event) => {
      if (event.pointerType === "mouse" && viewport.hasPointerCapture(event.pointerId)) {
        viewport.scrollBy(-event.movementX, -event.movementY);
      }
    };
    viewport.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { left, top } = viewport.getBoundingClientRect();
      this.zoomBy(2 ** (-event.deltaY / 300), event.clientX - left, event.clientY - top);
    };
  }

  // `url` shows `region` of the original.
  showImage(url, region, box, otherBoxes = []) {
    if (this.image?.getAttribute("src") !== url) {
      // An element keeps showing its old image while a new one loads, under the wrong box.
      const image = Object.assign(new Image(), { src: url, alt: "", draggable: false });
      image.onerror = () => image.isConnected && this.onError();
      this.image = image;
    }
    [this.left, this.top] = region;
    [this.width, this.height] = [region[2] - region[0], region[3] - region[1]];
    this.box = box;
    const others = otherBoxes.map((other) => this.createBox(other, "box other"));
    this.figure.replaceChildren(this.image, ...others, this.createBox(box, "box current"));
    this.zoomToHit();
  }

  createBox([x0, y0, x1, y1], className) {
    const element = Object.assign(document.createElement("div"), { className });
    Object.assign(element.style, {
      left: `${(100 * (x0 - this.left)) / this.width}%`,
      top: `${(100 * (y0 - this.top)) / this.height}%`,
      width: `${(100 * (x1 - x0)) / this.width}%`,
      height: `${(100 * (y1 - y0)) / this.height}%`,
    });
    return element;
  }

  getFitScale(width = this.width, height = this.height, margin = 0) {
    const { offsetWidth, offsetHeight } = this.viewport;
    return Math.min((offsetWidth - margin) / width, (offsetHeight - margin) / height);
  }

  // Scales the image, and puts its point (x, y) at (viewX, viewY) of the viewport.
  setScale(scale, x, y, viewX = this.viewport.clientWidth / 2, viewY = this.viewport.clientHeight / 2) {
    this.scale = Math.max(Math.min(scale, MAX_SCALE), Math.min(this.getFitScale(), 1));
    this.figure.style.width = `${Math.floor(this.width * this.scale)}px`;
    this.figure.style.height = `${Math.floor(this.height * this.scale)}px`;
    this.viewport.scrollTo(x * this.scale - viewX, y * this.scale - viewY);
  }

  zoomBy(factor, viewX = this.viewport.clientWidth / 2, viewY = this.viewport.clientHeight / 2) {
    const [view, figure] = [this.viewport, this.figure].map((e) => e.getBoundingClientRect());
    const x = (view.left + viewX - figure.left) / this.scale;
    const y = (view.top + viewY - figure.top) / this.scale;
    this.setScale(this.scale * factor, x, y, viewX, viewY);
  }

  zoomToFit() {
    this.setScale(this.getFitScale(), 0, 0);
  }

  // As much of the image as leaves the match legible and whole.
  zoomToHit() {
    const [x0, y0, x1, y1] = this.box;
    const textHeight = Math.max(Math.min(x1 - x0, y1 - y0), 1);
    const widthScale = this.viewport.offsetWidth / this.width;
    const overviewScale = Math.max(this.getFitScale(), this.minWidthShare * widthScale);
    const isLegible = textHeight * overviewScale >= MIN_TEXT_HEIGHT;
    const scale = Math.min(
      isLegible ? overviewScale : ZOOMED_TEXT_HEIGHT / textHeight,
      this.getFitScale(x1 - x0, y1 - y0, BOX_MARGIN),
    );
    this.setScale(scale, (x0 + x1) / 2 - this.left, (y0 + y1) / 2 - this.top);
  }
}
