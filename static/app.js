// Every page works without this script.
if (matchMedia("(max-width: 47.99rem)").matches) document.querySelector(".menu")?.removeAttribute("open");
