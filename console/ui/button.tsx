import type { ComponentChildren, VNode } from "preact";
import { Icon, type IconName } from "./icon.tsx";

export interface ButtonProps {
  readonly look?: "primary" | "danger" | "quiet";
  readonly icon?: IconName;
  /** The name of a button that shows only an icon. */
  readonly label?: string;
  readonly shortcut?: string;
  readonly disabled?: boolean;
  /** Without it, the button submits its form. */
  readonly onClick?: () => void;
  readonly children?: ComponentChildren;
}

export function Button({ look, icon, label, shortcut, disabled, onClick, children }: ButtonProps): VNode {
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={children ? "button" : "button square"}
      data-look={look ?? (children ? undefined : "quiet")}
      data-shortcut={shortcut}
      aria-label={label}
      title={label}
      disabled={disabled}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}
